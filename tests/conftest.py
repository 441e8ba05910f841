import signal


def pytest_configure():
    """A background job inherits an ignored Ctrl-C, and the test of Ctrl-C would then never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
