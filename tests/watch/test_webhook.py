import threading

import pytest

from hit_mmaction.watch import backlog, webhook
from hit_mmaction.watch.records import Record
from tests.watch.stand_ins import web_server


@pytest.mark.parametrize(
    ("statuses", "tries"),
    [([503] * 12, 13), ([None, 500, 429], 4), ([500] * 10, 10), ([400] * 3, 3), ([301] * 3, 3)],
)
def test_a_record_keeps_its_id_and_its_place_until_it_is_taken_or_refused(
    monkeypatch, caplog, statuses, tries
):
    monkeypatch.setattr(webhook, "_LONGEST_PAUSE", 0.001)
    answers, ids, done = iter(statuses), [], []

    def answer(request):
        ids.append((request.record["id"], request.headers["Idempotency-Key"]))
        if status := next(answers, 204):
            request.reply(status)

    records = [Record(type="camera_up", camera="hall") for _ in range(2)]
    with web_server(answer) as host:
        hook = webhook.Webhook(f"http://me:hunter2@{host}/hunter2", done.append)
        for record in records:
            hook.send(record)
        hook.close()
    assert ids == [(records[0].id,) * 2] * tries + [(records[1].id,) * 2] and done == records
    assert ("refused" in caplog.text) == (tries == len(statuses)) and "hunter2" not in caplog.text


def test_a_receiver_that_hangs_costs_only_its_oldest_records(monkeypatch, caplog):
    monkeypatch.setattr(backlog, "MOST_WAITING", 3)
    asked, released, done = threading.Event(), threading.Event(), []
    records = [Record(type="camera_up", camera="hall") for _ in range(10)]
    with web_server(lambda request: (asked.set(), released.wait(), request.reply(200))) as host:
        hook = webhook.Webhook(f"http://{host}", done.append)
        for record in records:
            hook.send(record)
            assert asked.wait(60)
        released.set()
        hook.close()
    assert done == [records[0], *records[-3:]] and caplog.text.count("misses the oldest") == 1
