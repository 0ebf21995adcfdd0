class BadRequestError(Exception):
    """The person asked for something that cannot be. The message is for them."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field, self.problem = field, problem
