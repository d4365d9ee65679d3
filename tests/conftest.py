import hashlib
import os
from pathlib import Path

from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

# Numba's cache misses an edit to a callee in another file, so each state of the kernels has its own cache.
_sources = [path.read_bytes() for path in sorted((ROOT / "src").rglob("*.py"))]
_state = hashlib.sha256(b"".join(source for source in _sources if b"jit" in source))
_state.update(os.environ.get("NUMBA_BOUNDSCHECK", "").encode())
os.environ.setdefault("NUMBA_CACHE_DIR", str(ROOT / ".numba_cache" / _state.hexdigest()[:16]))

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
