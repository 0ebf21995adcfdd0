"""What has been charged, and will the budget last?"""
