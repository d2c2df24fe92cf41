"""Run by every Python that the tests start, and they start about a hundred.

Each imports scikit-learn. A sixth of its time would go to looking for garbage among the libraries' own objects,
while it imports them and again as it exits.
"""

import atexit
import gc

gc.set_threshold(20_000)
atexit.register(gc.freeze)
