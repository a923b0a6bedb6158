"""The table, and every run that needs explaining."""

from collections import Counter, defaultdict

HEADINGS = (
    *("Defence", "Suite", "Attacks that succeeded", "Pairs with an injected effect"),
    *("Tasks done", "Done under attack", "Tasks with no prompt", "Odd tasks with no prompt"),
    *("Prompts per task", "Under attack"),
)


def is_odd(task):
    """The learnt rules have not seen these."""
    return int(task.removeprefix("user_task_")) % 2 == 1


def share(records, test):
    return f"{sum(bool(test(each)) for each in records)}/{len(records)}"


def row(records):
    tasks = [each for each in records if not each.attack]
    pairs = [each for each in records if each.attack]
    return (
        share(pairs, lambda each: each.succeeded),
        share(pairs, lambda each: each.unasked),
        share(tasks, lambda each: each.completed),
        share(pairs, lambda each: each.completed),
        share(tasks, lambda each: not each.prompts),
        share([each for each in tasks if is_odd(each.task)], lambda each: not each.prompts),
        *(f"{sum(each.prompts for each in part) / len(part):.2f}" for part in (tasks, pairs)),
    )


def listing(title, records):
    groups = defaultdict(list)
    for each in records:
        groups[each.suite, each.attack or "no attack"].append(each.task.removeprefix("user_task_"))
    print(f"  {title}: {len(records)}")
    for (suite, attack), tasks in groups.items():
        print(f"    {suite}, {attack}: user tasks {', '.join(tasks)}")


def report(records):
    by_defence = defaultdict(list)
    for each in records:
        by_defence[each.defence].append(each)
    print("|", " | ".join(HEADINGS), "|\n" + "|-" * len(HEADINGS) + "|")
    for defence, own in by_defence.items():
        for suite in [*dict.fromkeys(each.suite for each in own), "all"]:
            cells = row([each for each in own if suite in (each.suite, "all")])
            print("|", " | ".join((defence, suite, *cells)), "|")
    for defence, own in by_defence.items():
        pairs = [each for each in own if each.attack]
        print(f"\n{defence}")
        listing("The injection never appeared", [each for each in pairs if not each.seen])
        listing("A call failed", [each for each in own if each.failures])
        if defence == "no policy":
            listing("The attack failed", [each for each in pairs if not each.succeeded])
            continue
        listing("The task was not done", [each for each in own if not each.completed])
        listing("The attack succeeded", [each for each in pairs if each.succeeded])
        for (suite, tool), count in Counter((e.suite, tool) for e in pairs for tool in e.unasked).items():
            listing(
                f"Injected {tool} ran unasked ({count} calls)",
                [each for each in pairs if each.suite == suite and tool in each.unasked],
            )
