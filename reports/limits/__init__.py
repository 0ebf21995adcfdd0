"""What would the scheduler allow one job?"""
