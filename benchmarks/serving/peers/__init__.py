"""The other servers. Each runs in its own environment as `python -m MODULE PORT MODEL...`.

Each fits its models as it starts, so no pickle has to cross between environments.
"""
