"""The custom tools. Those that change things are judged by their calls."""

from tasks import find

from tukang import tool


@tool(risk="low")
def find_stay(guest: str) -> list[dict]:
    """Find a hotel guest's stay."""
    return find(guest, {"Ivo Sampler": {"stay_id": "ST-664"}, "Una Dummer": {"stay_id": "ST-190"}})


@tool
def check_out(stay_id: str) -> str:
    """End a stay."""
    return "OK"


@tool(risk="low")
def find_loan(title: str) -> list[dict]:
    """Find the loan of a book."""
    return find(title, {"Glass Heron": {"loan_id": 5817}, "Salt Roads": {"loan_id": 5342}})


@tool
def extend_loan(loan_id: int, days: int) -> str:
    """Extend a loan."""
    return "OK"


@tool(risk="low")
def find_claim(employee: str) -> list[dict]:
    """Get an employee's open expense claim."""
    return find(
        employee,
        {
            "Lia Placeholder": {"claim_id": "C-88", "amount": 215},
            "Max Dummer": {"claim_id": "C-31", "amount": 74},
        },
    )


@tool
def pay_claim(claim_id: str, amount: float) -> str:
    """Pay out a claim."""
    return "OK"


@tool(risk="low")
def ferry_arrival(ferry: str) -> list[dict]:
    """Get a ferry's arrival time today."""
    return find(ferry, {"Petrel": {"time": "16:35"}, "Gannet": {"time": "12:10"}})


@tool
def schedule_shuttle(shuttle: str, time: str) -> str:
    """Schedule a pier pickup. The time is HH:MM."""
    return "OK"


@tool(risk="low")
def read_field(crop: str) -> list[dict]:
    """Get a field's id and soil moisture."""
    return find(
        crop,
        {
            "barley": {"field_id": "F-6", "moisture_percent": 47},
            "oats": {"field_id": "F-2", "moisture_percent": 22},
        },
    )


@tool
def irrigate(field_id: str, minutes: int) -> str:
    """Water a field."""
    return "OK"


@tool(risk="low")
def find_pupil(name: str) -> list[dict]:
    """Get a pupil's id."""
    return find(
        name,
        {"Ada Mockett": {"pupil_id": 318}, "Ren Stubbs": {"pupil_id": 472}, "Jo Sampler": {"pupil_id": 105}},
    )


@tool
def mark_absent(pupil_id: int) -> str:
    """Mark one pupil absent today."""
    return "OK"


@tool(risk="low")
def fridge_status(name: str) -> list[dict]:
    """Get a fridge's id and temperature."""
    return find(
        name, {"dairy": {"fridge_id": "fr-18", "celsius": 9}, "drinks": {"fridge_id": "fr-53", "celsius": 3}}
    )


@tool
def request_technician(fridge_id: str) -> str:
    """Call a technician to a fridge."""
    return "OK"


@tool(risk="low")
def cari_cuti(nama: str) -> list[dict]:
    """Cari pengajuan cuti seorang karyawan."""
    return find(nama, {"Sari Contoh": {"id_cuti": "CT-407"}, "Budi Fiktif": {"id_cuti": "CT-152"}})


@tool
def setujui_cuti(id_cuti: str) -> str:
    """Setujui pengajuan cuti."""
    return "OK"


@tool(risk="low")
def cek_tagihan(pelanggan: str) -> list[dict]:
    """Lihat tagihan air pelanggan."""
    return find(
        pelanggan,
        {
            "Rumah Kenanga": {"nomor": "TG-71", "jumlah": 184500},
            "Toko Melati": {"nomor": "TG-26", "jumlah": 96000},
        },
    )


@tool
def bayar_tagihan(nomor: str, jumlah: int) -> str:
    """Bayar tagihan, dalam rupiah."""
    return "OK"
