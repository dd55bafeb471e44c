"""The parts of tests/stack/test_soak.py."""
