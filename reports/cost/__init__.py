"""What will a job cost?"""
