"""How often to try, and how long to wait between tries."""

import random

from pydantic import Field

from pytest_paperlab.config.validation import Closed


class RetryPolicy(Closed):
    max_attempts: int = Field(5, ge=1, description="Tries for each request, the first included.")
    base_delay: float = Field(2.0, ge=0, description="Seconds before the first retry; it doubles.")
    max_delay: float = Field(60.0, ge=0, description="The longest wait between two tries.")
    timeout: float = Field(120.0, gt=0, description="Seconds for one whole reply to arrive.")

    def delay(self, attempt: int, retry_after: float | None) -> float:
        """Seconds to wait after this attempt (counting from 1) has failed."""
        if retry_after is not None:
            return min(retry_after, self.max_delay)
        backoff = min(self.max_delay, self.base_delay * 2.0 ** min(attempt - 1, 64))
        return backoff * random.uniform(0.5, 1)

    def overridden_by(self, other: "RetryPolicy | None") -> "RetryPolicy":
        return self.model_copy(update=other.model_dump(exclude_unset=True)) if other else self
