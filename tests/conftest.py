import os

from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def pytest_configure(config):
    """Tests keep their kernels apart from the user's."""
    if hasattr(config, "cache"):
        os.environ.setdefault("CHOICELANG_CACHE", str(config.cache.mkdir("choicelang")))
