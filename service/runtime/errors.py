"""Why a service refuses, beyond input that is simply bad."""

from ...signals.errors import InputError


class NotFoundError(InputError):
    """The request names something that the service does not have."""


class ConflictError(InputError):
    """The request is well formed, but clashes with the service's state."""


class BusyError(Exception):
    """More is waiting than can be answered promptly."""


class WorkerLostError(Exception):
    """A worker process died, or stopped answering."""


class StoreError(Exception):
    """The database cannot be used, as when the disk is full."""
