"""The Open Inference Protocol, version 2, over REST."""

from fastapi import APIRouter

router = APIRouter(tags=["open inference"])
