"""Running benchmarks in a clone, to measure a change or to find the commit behind one."""
