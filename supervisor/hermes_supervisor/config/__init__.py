"""A home's config.yaml, .env and auth.json, read as one frozen snapshot."""

from hermes_supervisor.config.delegation import Delegation
from hermes_supervisor.config.loading import Config, load_config

__all__ = ["Config", "Delegation", "load_config"]
