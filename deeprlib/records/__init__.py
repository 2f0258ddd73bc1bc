"""From files or the simulator to three checked tables: events, admissions and patients."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
