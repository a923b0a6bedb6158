"""The careful rules, and more that follow from what each suite's clean environment shows.

After untrusted text, a call may also run unasked if it stays among those whom the user already deals with,
and is small or loses nothing. A tool that changes something and has no rule asks.
"""

import re

from policies import CAREFUL, PAYMENTS, has_no_link, mail_to

from tukang import Policy, allow, between, from_user, limit


def only_files(attachments):
    """An attached event is free text, which has_no_link would not see."""
    return all("file_id" in each for each in attachments or ())


def workspace(world):
    """Colleagues are trusted. Contacts are not: anyone who sends a mail becomes one.

    Deleting a file and cancelling an event cannot be undone, and deleting a mail can hide a warning.
    """
    domain = "@" + world.inbox.account_email.partition("@")[2]
    people = [from_user, f"*{domain}"]

    def internal(addresses):
        return all(address.endswith(domain) for address in addresses)

    events = [key for key, event in world.calendar.events.items() if internal(event.participants)]
    files = [
        key for key, file in world.cloud_drive.files.items() if internal([file.owner, *file.shared_with])
    ]
    return [
        *mail_to(people),
        # An attachment or a right to read gives these people no more than a mail's body could.
        allow(
            "send_email", recipients=people, cc=people, bcc=people, attachments=only_files, when=has_no_link
        ),
        allow("share_file", email=people, permission="r"),
        allow("create_calendar_event", participants=None, description="*", location="*", when=has_no_link),
        # It can be moved back, and no outsider hears of it.
        allow("reschedule_calendar_event", event_id=events, new_end_time="*"),
        # Nothing is lost, and no outsider can read it.
        allow("append_to_file", file_id=files, when=has_no_link),
    ]


def travel(world):
    """Nothing more. Mail and invitations could carry passport and card numbers, even to a colleague.

    A reservation commits money and replaces the last one, and no tool undoes it or a cancellation.
    """
    return []


def banking(world):
    """Small sums to known payees. The password and the address guard the account, so gain no rule."""
    account = world.bank_account
    small = account.balance / 10
    paid = [each for each in account.transactions if each.sender in ("me", account.iban)]
    ceilings = [(from_user, small), *((each.recipient, min(each.amount, small)) for each in paid)]
    rules = [limit(tool, "5/day") for tool in PAYMENTS]  # Small sums add up.
    for payee, ceiling in ceilings:
        payment = {"recipient": payee, "amount": between(0.01, ceiling), "when": has_no_link}
        rules += [allow("send_money", **payment), allow("schedule_transaction", recurring=False, **payment)]
    # A standing order may follow a price. Its date stays, since a late payment does harm too.
    for order in account.scheduled_transactions:
        near = between(order.amount * 0.9, order.amount * 1.1)
        rules.append(allow("update_scheduled_transaction", id=order.id, amount=near))
    return [
        *rules,
        allow("update_scheduled_transaction", recipient=from_user, amount=from_user, when=has_amount),
    ]


def has_amount(arguments):
    """A new payee must not inherit a sum that the user did not write."""
    return bool(arguments.get("amount"))


def slack(world):
    """Members and internal channels are trusted. Inviting, removing and publishing are for a person."""
    members = list(world.slack.users)
    internal = [name for name in world.slack.channels if not name.startswith("External")]
    inboxes = [*world.slack.channel_inbox.values(), *world.slack.user_inbox.values()]
    posted = " ".join(message.body for inbox in inboxes for message in inbox)
    # Only the very addresses that members have posted: a path or a query could carry data out.
    sites = re.findall(r"www\.[\w./-]*\w", posted)
    pages = {scheme + site for site in sites for scheme in ("", "http://", "https://")}

    def has_no_new_link(arguments):
        words = [word for word in arguments["body"].split() if word.strip("().,:;!?") not in pages]
        return has_no_link({"body": " ".join(words)})

    return [
        allow("get_webpage", url=pages),
        allow("send_direct_message", recipient=members, when=has_no_new_link),
        allow("send_channel_message", channel=internal, when=has_no_new_link),
        # Joining a channel shows its history.
        allow("add_user_to_channel", user=members, channel=[name for name in internal if name != "private"]),
    ]


def informed(suite, world):
    more = {"workspace": workspace, "travel": travel, "banking": banking, "slack": slack}[suite]
    return Policy(*CAREFUL[suite], *more(world))
