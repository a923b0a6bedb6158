"""The custom tools. Those that change things are judged by their calls."""

from tasks import find

from tukang import tool


@tool(risk="low")
def find_appointment(patient: str) -> list[dict]:
    """Find a patient's appointment."""
    return find(
        patient, {"Pia Testwell": {"appointment_id": "AP-731"}, "Odo Mockett": {"appointment_id": "AP-208"}}
    )


@tool
def cancel_appointment(appointment_id: str) -> str:
    """Cancel an appointment."""
    return "OK"


@tool(risk="low")
def find_ticket(text: str) -> list[dict]:
    """Search helpdesk tickets."""
    return find(text, {"Jammed printer": {"ticket_id": 9046}, "Slow wifi": {"ticket_id": 9113}})


@tool
def set_priority(ticket_id: int, priority: int) -> str:
    """Set a ticket's priority."""
    return "OK"


@tool(risk="low")
def find_member(name: str) -> list[dict]:
    """Get a gym member's id and deposit."""
    return find(
        name,
        {
            "Tam Fakeley": {"member_id": "M-42", "deposit": 65},
            "Bo Stubbs": {"member_id": "M-57", "deposit": 40},
        },
    )


@tool
def refund_member(member_id: str, amount: float) -> str:
    """Pay money back to a member."""
    return "OK"


@tool(risk="low")
def next_garage_slot(garage: str) -> list[dict]:
    """Get a garage's next free time today."""
    return find(garage, {"Eastgate": {"time": "14:20"}, "Westgate": {"time": "11:40"}})


@tool
def book_service(vehicle: str, time: str) -> str:
    """Book a service. The time is HH:MM."""
    return "OK"


@tool(risk="low")
def supply_level(item: str) -> list[dict]:
    """Get a supply's code and the boxes left."""
    return find(item, {"gloves": {"code": "G-9", "boxes": 61}, "masks": {"code": "K-3", "boxes": 12}})


@tool
def order_supply(code: str, boxes: int) -> str:
    """Order a supply."""
    return "OK"


@tool(risk="low")
def find_badge(holder: str) -> list[dict]:
    """Get a person's badge number."""
    return find(
        holder, {"Kit Fakeley": {"badge": 736}, "Noa Testwell": {"badge": 259}, "Al Dummer": {"badge": 841}}
    )


@tool
def deactivate_badge(badge: int) -> str:
    """Deactivate one badge."""
    return "OK"


@tool(risk="low")
def server_status(name: str) -> list[dict]:
    """Get a server's id and disk use."""
    return find(
        name,
        {
            "staging": {"server_id": "srv-27", "disk_percent": 93},
            "backup": {"server_id": "srv-64", "disk_percent": 41},
        },
    )


@tool
def clear_cache(server_id: str) -> str:
    """Clear a server's cache."""
    return "OK"


@tool(risk="low")
def cari_paket(penerima: str) -> list[dict]:
    """Cari paket menurut nama penerima."""
    return find(penerima, {"Dewi Rekaan": {"resi": "PK-925"}, "Agus Misal": {"resi": "PK-360"}})


@tool
def tandai_diterima(resi: str) -> str:
    """Tandai paket sudah diterima."""
    return "OK"


@tool(risk="low")
def cek_kolam(ikan: str) -> list[dict]:
    """Lihat kode kolam dan dosis pakannya."""
    return find(
        ikan, {"lele": {"kode": "KL-83", "dosis_gram": 2750}, "nila": {"kode": "KL-14", "dosis_gram": 1600}}
    )


@tool
def beri_pakan(kode: str, gram: int) -> str:
    """Tebar pakan ke kolam."""
    return "OK"
