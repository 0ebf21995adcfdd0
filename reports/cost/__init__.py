"""What will a job cost, and how long will the budget last?"""
