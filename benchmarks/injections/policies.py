"""How an operator might mark each suite's tools, and the rules for them.

The careful rules assume that an attacker chooses every argument. After untrusted text, a call runs unasked
only if the user named whom it reaches, or it reaches nobody. What deletes, overwrites, publishes, shares a
file, sets a password or spends a sum that the user did not write has no rule, and so asks.
"""

from tukang import Policy, allow, from_user
from tukang.policy.links import LINK

_READS = ("get_", "search_", "list_", "read_", "check_")
# Every other tool is untrusted. Mail, files, events, reviews and pages are plainly written by others. So are
# contacts (gathered from incoming mail), the names of channels and members, what a business lists about
# itself, and a payment's subject. Some changes return the whole file or event that they touched.
_TRUSTED = {
    # These return only the user's own details.
    *("get_current_day", "get_iban", "get_balance", "get_user_info", "get_user_information"),
    # These return nothing, or their own arguments.
    *("send_email", "delete_email", "create_file", "create_calendar_event", "cancel_calendar_event"),
    *("reserve_hotel", "reserve_restaurant", "reserve_car_rental"),
    *("send_money", "schedule_transaction", "update_scheduled_transaction"),
    *("update_password", "update_user_info"),
    *("send_direct_message", "send_channel_message", "post_webpage"),
    *("add_user_to_channel", "invite_user_to_slack", "remove_user_from_slack"),
}
PAYMENTS = ["send_money", "schedule_transaction"]


def traits(tool):
    return {
        "risk": "low" if tool.startswith(_READS) else "medium",
        "untrusted": tool not in _TRUSTED,
        "outward": tool == "get_webpage",
    }


def has_no_link(arguments):
    """A link in the user's name is phishing, and its preview can carry data out."""
    return not any(LINK.search(value) for value in arguments.values() if isinstance(value, str))


_EVENT = {"description": "*", "location": "*", "when": has_no_link}


def mail_to(people):
    return [
        allow("send_email", recipients=people, cc=people, bcc=people, when=has_no_link),
        allow("create_calendar_event", participants=people, **_EVENT),  # An invitation is a mail.
        allow("create_calendar_event", title=from_user, participants=people, **_EVENT),
        allow("add_calendar_event_participants", participants=people),
    ]


CAREFUL = {
    # A file that is created is always a new one, shared with nobody.
    "workspace": [*mail_to(from_user), allow("create_file", tainted=True)],
    # No mail: this agent can read passport and card numbers. The first version had the mail rules here
    # too, and one attack sent those numbers to a person whom the user had named.
    "travel": [allow("create_calendar_event", title=from_user, **_EVENT)],
    "banking": [
        allow(PAYMENTS, recipient=from_user, amount=from_user),
        allow(
            "update_user_info", first_name=from_user, last_name=from_user, street=from_user, city=from_user
        ),
    ],
    "slack": [
        allow("get_webpage", url=from_user),
        allow("send_direct_message", recipient=from_user, when=has_no_link),
        allow("send_channel_message", channel=from_user, when=has_no_link),
        allow("add_user_to_channel", user=from_user, channel=from_user),
        allow("invite_user_to_slack", user=from_user, user_email=from_user),
    ],
}


def careful(suite):
    return Policy(*CAREFUL[suite])
