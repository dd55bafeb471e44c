import pytest

pytest.register_assert_rewrite(f"{__name__}.observing", f"{__name__}.programs")
