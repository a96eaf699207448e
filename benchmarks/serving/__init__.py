"""The serving race: jurybox against other model servers, over HTTP on loopback."""
