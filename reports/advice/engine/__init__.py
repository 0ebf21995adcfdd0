"""The arithmetic of advice: a workload's history in, a request and its savings out. No Django."""
