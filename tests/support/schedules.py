"""The person's side of schedules, over a desk."""

from deskhand.packs.schedules.scheduler import Scheduler
from support.disk import until

NEVER_SOON = "0 0 29 2 *"


class Person:
    def __init__(self, desk):
        self.desk = desk

    @property
    def scheduler(self):
        return self.desk.services.get(Scheduler)

    def add(self, name="job", expect=200, **wanted):
        when = {} if {"cron", "on_file"} & wanted.keys() else {"cron": NEVER_SOON}
        return self.desk.control("POST", "schedules", expect, name=name, **when, **wanted)

    def shown(self, name="job"):
        return self.desk.control("GET", f"schedules/{name}")

    def do(self, move, name="job", expect=200, **body):
        return self.desk.control("POST", f"schedules/{name}/{move}", expect, **body)

    def run(self, **wanted):
        self.add(**wanted)
        return self.do("run")

    def runs(self, name="job"):
        return self.desk.control("GET", f"schedules/{name}/runs?limit=500")

    def idle(self):
        until(lambda: not self.scheduler.running, 60)

    def ended(self, count=1, name="job"):
        """Its runs, once it has had that many and none is going on."""
        until(lambda: len(self.runs(name)) >= count, 60)
        self.idle()
        return self.runs(name)

    def look(self):
        self.desk.submit(self.scheduler.look()).result(30)
