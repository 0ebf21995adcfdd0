"""Python runs this as it starts, in each process of a site whose clock has been set."""

import os
import time

import time_machine

time_machine.travel(time.time() + float(os.environ["TEST_CLOCK_SHIFT_SECONDS"])).start()
