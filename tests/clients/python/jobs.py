"""The Celery application that test_celery.py and its worker share."""

import os

from celery import Celery

app = Celery(broker=os.environ["REDIS_URL"] + "/1", backend=os.environ["REDIS_URL"] + "/2")


@app.task
def square(number):
    return number * number


@app.task
def report(numbers):
    return f"合计 {sum(numbers)}"


@app.task(bind=True)
def succeed_on_third_try(self):
    if self.request.retries < 2:
        raise self.retry(countdown=0.1)
    return self.request.retries
