"""Post records to a URL, in order and from a thread of their own."""

import threading
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import urlsplit

import requests
from tenacity import RetryCallState, Retrying, retry_if_result, wait_exponential

from hit_mmaction.watch.backlog import Backlog
from hit_mmaction.watch.notices import LOG, Notice
from hit_mmaction.watch.records import Record

_TIMEOUT = 10.0  # seconds
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 15.0  # seconds
_CLOSING_TIME = 5.0  # seconds
_NO_ANSWER = 0
# These say nothing against the record, so it is tried for as long as it takes.
_TRY_FOR_EVER = {_NO_ANSWER, 408, 429, 502, 503, 504}
# Any other may be about this one record, which must not hold up all later alerts.
_TRIES_IF_REFUSED, _TRIES_IF_FAILED = 3, 10


class Webhook:
    """``on_done`` is called with each record that was delivered, or refused for good."""

    def __init__(self, url: str, on_done: Callable[[Record], None]) -> None:
        self._url, self._on_done = url, on_done
        # The path of a webhook is often its password.
        self._name = f"The webhook at {urlsplit(url).hostname}"
        self._backlog, self._trouble = Backlog(self._name), Notice()
        self._give_up = threading.Event()
        self._thread = threading.Thread(target=self._deliver, name="webhook", daemon=True)
        self._thread.start()

    def send(self, record: Record) -> None:
        """This never waits."""
        self._backlog.put(record)

    def close(self) -> None:
        """Give the waiting records a few more seconds."""
        self._backlog.close()
        self._thread.join(_CLOSING_TIME)
        if self._thread.is_alive():
            self._give_up.set()
            LOG.warning(f"{self._name} has not taken the last records.")

    def _deliver(self) -> None:
        retrying = Retrying(
            retry=retry_if_result(lambda status: not _is_success(status)),
            wait=wait_exponential(_FIRST_PAUSE, _LONGEST_PAUSE),
            stop=self._has_tried_enough,
            sleep=lambda seconds: self._give_up.wait(seconds) and None,  # type: ignore[arg-type]
            retry_error_callback=_status,
        )
        with requests.Session() as session:
            for record in self._backlog:
                status = retrying(self._post, session, record)
                if self._give_up.is_set():
                    return
                if not _is_success(status):
                    LOG.warning(f"{self._name} refused the record {record.id} ({status}).")
                self._on_done(record)

    def _has_tried_enough(self, state: RetryCallState) -> bool:
        status = _status(state)
        most = _TRIES_IF_REFUSED if status < HTTPStatus.INTERNAL_SERVER_ERROR else _TRIES_IF_FAILED
        is_spent = status not in _TRY_FOR_EVER and state.attempt_number >= most
        return is_spent or self._give_up.is_set()

    def _post(self, session: requests.Session, record: Record) -> int:
        if self._give_up.is_set():
            return _NO_ANSWER
        headers = {"Content-Type": "application/json", "Idempotency-Key": record.id}
        try:
            # A redirect would turn the post into a GET, and the answer's body may never end.
            with session.post(
                self._url,
                record.json(),
                headers=headers,
                timeout=_TIMEOUT,
                allow_redirects=False,
                stream=True,
            ) as answer:
                status, cause = answer.status_code, f"status {answer.status_code}"
        except (OSError, ValueError) as error:
            status, cause = _NO_ANSWER, type(error).__name__  # Its text holds the URL.
        if _is_success(status):
            self._trouble.withdraw(f"{self._name} takes records again.")
        else:
            self._trouble.tell(f"{self._name} does not take records ({cause}). Trying again.")
        return status


def _status(state: RetryCallState) -> int:
    return state.outcome.result() if state.outcome else _NO_ANSWER


def _is_success(status: int) -> bool:
    return HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES
