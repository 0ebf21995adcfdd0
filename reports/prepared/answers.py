"""Writes and reads prepared answers. A subject declares a `Question` for each kind of answer."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from django.db import transaction
from django.db.models import Q, QuerySet
from pydantic import TypeAdapter

from jobs.models import Cluster, Job, User
from jobs.models.compiled_once import compiled_once
from reports.models.prepared import Preparation, PreparedAnswer
from reports.periods import Period
from reports.prepared import preparations

_Value = TypeVar("_Value")
_ROWS_AT_ONCE = 200


@dataclass(frozen=True)
class Answer(Generic[_Value]):
    key: str
    value: _Value
    prepared_at: int


@dataclass(frozen=True)
class Question(Generic[_Value]):
    name: str
    value_type: type[_Value]

    @cached_property
    def json(self) -> TypeAdapter[_Value]:
        return TypeAdapter(self.value_type)

    @contextmanager
    def preparing(self, cluster: Cluster, period: Period) -> Iterator["Draft[_Value]"]:
        """Read the runs inside this block. At its end, the new answers replace the old at once."""
        draft = Draft(self, preparations.begin(self.name, cluster, period))
        yield draft
        draft.write()
        preparations.complete(draft.preparation)

    @contextmanager
    def replacing(self, preparation: Preparation, user: str) -> Iterator["Draft[_Value]"]:
        """Replace one login's answers. The block is a transaction, so work them out before it."""
        with transaction.atomic():
            PreparedAnswer.objects.filter(preparation=preparation, user=user).delete()
            draft = Draft(self, preparation)
            yield draft
            draft.write()

    def answer(
        self,
        viewer: User,
        cluster: Cluster,
        period: Period,
        *,
        user: str = "",
        account: str | None = None,
        key: str = "",
    ) -> Answer[_Value] | None:
        """Return None if it was not prepared, is stale, or is not for this viewer to see."""
        found = self.answers(viewer, cluster, period, user=user, account=account, keys=[key])
        return next(iter(found), None)

    def answers(
        self,
        viewer: User,
        cluster: Cluster,
        period: Period,
        *,
        user: str = "",
        account: str | None = None,
        keys: Collection[str],
    ) -> list[Answer[_Value]]:
        """With no account, return those of every account that the viewer may see."""
        is_wanted = viewer.access.visible & Q(user=user, key__in=list(keys))
        if account is not None:
            is_wanted &= Q(account=account)
        stored = _stored(preparations.is_usable(self.name, cluster, period), is_wanted)
        return [
            Answer(key, self.json.validate_json(value_json), prepared_at)
            for key, value_json, prepared_at in stored
        ]


@compiled_once
def _stored(is_usable: Q, is_wanted: Q) -> QuerySet[PreparedAnswer, tuple[str, str, int]]:
    latest = preparations.latest_of(is_usable)
    rows = PreparedAnswer.objects.filter(is_wanted, preparation__in=latest)
    return rows.values_list("key", "value_json", "preparation__prepared_at")


def only_account(runs: QuerySet[Job]) -> str:
    """Return the account to name for an answer that rests on these runs, which is "" if several."""
    accounts: list[str] = list(runs.values_list("account", flat=True).distinct())
    if len(accounts) != 1:
        return ""
    return accounts[0]


class Draft(Generic[_Value]):
    """Answers on their way into a preparation."""

    def __init__(self, question: Question[_Value], preparation: Preparation) -> None:
        self.preparation = preparation
        self._question = question
        self._unwritten: list[PreparedAnswer] = []

    def add(self, value: _Value, *, user: str = "", account: str = "", key: str = "") -> None:
        """Name the login or the account only if the value rests on none but its runs."""
        row = PreparedAnswer(
            preparation=self.preparation,
            cluster_id=self.preparation.cluster_id,
            user=user,
            account=account,
            key=key,
            value_json=self._question.json.dump_json(value).decode(),
        )
        self._unwritten.append(row)
        if len(self._unwritten) >= _ROWS_AT_ONCE:
            self.write()

    def write(self) -> None:
        PreparedAnswer.objects.bulk_create(self._unwritten)
        self._unwritten = []
