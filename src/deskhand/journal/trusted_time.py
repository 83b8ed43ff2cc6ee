"""The date by which old changes expire. A clock that has jumped ahead is believed once it has stayed so for a day."""

import time

from deskhand.base.times import DAY
from deskhand.journal.records import Records

SLACK_SECONDS = 3600


class TrustedTime:
    def __init__(self, records: Records) -> None:
        self._records, self._looked_at = records, time.monotonic()

    def now(self) -> float:
        records, wall = self._records, time.time()
        passed, self._looked_at = time.monotonic() - self._looked_at, time.monotonic()
        (jumped_to,) = records.database.rows("SELECT jumped_to FROM clock")[0]
        trusted = records.trusted_time + passed
        if not records.trusted_time or wall <= trusted + SLACK_SECONDS:
            trusted, jumped_to = max(wall, records.trusted_time), None
        elif jumped_to is None or wall < jumped_to:
            jumped_to = wall
        elif wall - jumped_to >= DAY:
            trusted, jumped_to = max(trusted, jumped_to), wall
        records.trusted_time = trusted
        records.database.run("UPDATE clock SET trusted = ?, jumped_to = ?", trusted, jumped_to, durable=False)
        return min(trusted, wall)
