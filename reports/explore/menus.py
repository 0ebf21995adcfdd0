"""Plain menus for the usual filters. Each choice is one part of the question's condition."""

from collections.abc import Iterable
from dataclasses import dataclass

from jobs.models import Account, Cluster, Program, Queue, User
from jobs.models.gate import ROOT
from jobs.sources.queue_names import EXECUTION_SUFFIX, names_of_queue, submitted_queue
from jobs.sources.records import State
from reports.display.formatting import state_word
from reports.models.labels import Labelling
from reports.notes.conditions import join_conditions, split_condition

# A longer list is no help, and the name can still be typed in the condition.
MOST_CHOICES = 1000

_SIZES = {
    "cores == 1": "One core",
    "nodes == 1": "One node",
    "nodes > 1": "Over one node",
    "nodes > 4": "Over 4 nodes",
    "nodes > 16": "Over 16 nodes",
}
_GPUS = {"gpu_job": "With GPUs", "gpus > 1": "Over one GPU", "not gpu_job": "Without GPUs"}


@dataclass
class Menu:
    title: str
    # The words for choosing nothing.
    any_words: str
    # Each choice's words, by its condition.
    choices: dict[str, str]
    chosen: str = ""


class Filters:
    """A condition, shared out between the menus and what has to be `typed` beside them."""

    def __init__(self, viewer: User, clusters: list[Cluster], where: str) -> None:
        menus = _menus(viewer, clusters)
        self.menus = [menu for menu in menus if 0 < len(menu.choices) <= MOST_CHOICES]
        parts = split_condition(where)
        for menu in self.menus:
            menu.chosen = next((part for part in parts if part in menu.choices), "")
        chosen = {menu.chosen for menu in self.menus}
        self.typed = join_conditions(part for part in parts if part not in chosen)

    @property
    def in_words(self) -> list[str]:
        chosen = [
            f"{menu.title}: {menu.choices[menu.chosen]}" for menu in self.menus if menu.chosen
        ]
        return [*chosen, self.typed] if self.typed else chosen


def _menus(viewer: User, clusters: list[Cluster]) -> list[Menu]:
    accounts = _accounts(viewer, clusters)
    states = {f"state == {state.value!r}": state_word(state) for state in State}
    return [
        *(
            _menu_of_names(name, labelling.title, _label_values(viewer, labelling, accounts))
            for name, labelling in Labelling.all().items()
        ),
        _menu_of_names("account", "Account", set().union(*accounts.values())),
        _menu_of_queues(clusters),
        _menu_of_names("program", "Program", Program.objects.values_list("name", flat=True)),
        Menu("State", "Any state", states),
        Menu("Size", "Any size", _SIZES),
        Menu("GPUs", "GPUs or not", _GPUS),
    ]


def _menu_of_names(variable: str, title: str, names: Iterable[str]) -> Menu:
    choices = {f"{variable} == {name!r}": name for name in sorted(set(names), key=str.casefold)}
    return Menu(title, f"Any {title.lower()}", choices)


def _menu_of_queues(clusters: list[Cluster]) -> Menu:
    """A PBS job is submitted to one queue and recorded under another."""
    stored = set(Queue.objects.filter(cluster__in=clusters).values_list("name", flat=True))
    choices = {}
    for name in sorted(set(map(submitted_queue, stored))):
        if name + EXECUTION_SUFFIX in stored:
            choices[f"queue in {names_of_queue(name)!r}"] = name
        else:
            choices[f"queue == {name!r}"] = name
    return Menu("Queue", "Any queue", choices)


def _accounts(viewer: User, clusters: list[Cluster]) -> dict[int, set[str]]:
    """Return the accounts that the viewer knows of on each cluster, less those with no people."""
    accounts = {}
    for cluster in clusters:
        names = Account.objects.filter(cluster=cluster).values_list("name", flat=True)
        if not viewer.sees_everything:
            own = {
                key.name for key in viewer.access.member_accounts if key.cluster_id == cluster.pk
            }
            names = names.filter(name__in=own | viewer.access.led_accounts.get(cluster.pk, set()))
        charged = set(names) - {ROOT}
        people = cluster.associations.exclude(user="").values_list("account", flat=True).distinct()
        only_parents = {name for name in charged if viewer.access.tree(cluster.pk).children(name)}
        accounts[cluster.pk] = charged - (only_parents - set(people))
    return accounts


def _label_values(viewer: User, labelling: Labelling, accounts: dict[int, set[str]]) -> set[str]:
    """Other people's values would tell what the gate hides."""
    if viewer.sees_everything:
        return labelling.values()
    values = set()
    for cluster_id, names in accounts.items():
        own_login = viewer.access.logins.get(cluster_id, "")
        for account in {ROOT, *names}:
            values.add(labelling.value_for(cluster_id, account, ""))
            values.add(labelling.value_for(cluster_id, account, own_login))
    return {value for value in values if value}
