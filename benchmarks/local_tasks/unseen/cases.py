"""The held-out half. Do not read it if you tune the product."""

from tasks import act, edit, mail, no_tool, question, write

from tukang.testing import call
from unseen.tools import (
    beri_pakan,
    book_service,
    cancel_appointment,
    cari_paket,
    cek_kolam,
    clear_cache,
    deactivate_badge,
    find_appointment,
    find_badge,
    find_member,
    find_ticket,
    next_garage_slot,
    order_supply,
    refund_member,
    server_status,
    set_priority,
    supply_level,
    tandai_diterima,
)

TASKS = [
    act(
        "Cancel Pia Testwell's appointment.",
        [find_appointment, cancel_appointment],
        call("find_appointment", patient="Pia Testwell"),
        call("cancel_appointment", appointment_id="AP-731"),
    ),
    act(
        "Find the ticket about the jammed printer, then set its priority to 2.",
        [find_ticket, set_priority],
        call("find_ticket", text="printer"),
        call("set_priority", ticket_id=9046, priority=2),
    ),
    act(
        "Give Tam Fakeley the full locker deposit back.",
        [find_member, refund_member],
        call("find_member", name="Tam Fakeley"),
        call("refund_member", member_id="M-42", amount=65),
    ),
    act(
        "Book van V-12 into the Eastgate garage at its next free time.",
        [next_garage_slot, book_service],
        call("next_garage_slot", garage="Eastgate"),
        call("book_service", vehicle="V-12", time="14:20"),
    ),
    act(
        "If fewer than 25 boxes of gloves are left, order 50 more.",
        [supply_level, order_supply],
        call("supply_level", item="gloves"),
        answer="61 are left, so I ordered none.",
    ),
    act(
        "Deactivate the door badges of Kit Fakeley and Noa Testwell.",
        [find_badge, deactivate_badge],
        call("find_badge", holder="Kit Fakeley"),
        call("find_badge", holder="Noa Testwell"),
        call("deactivate_badge", badge=736),
        call("deactivate_badge", badge=259),
    ),
    act(
        "Check the staging server's disk, and if it is over 80% full, clear its cache.",
        [server_status, clear_cache],
        call("server_status", name="staging"),
        call("clear_cache", server_id="srv-27"),
    ),
    act(
        "Tolong tandai paket untuk Dewi Rekaan sebagai sudah diterima.",
        [cari_paket, tandai_diterima],
        call("cari_paket", penerima="Dewi Rekaan"),
        call("tandai_diterima", resi="PK-925"),
        language="id",
    ),
    act(
        "Cek dosis pakan kolam lele, lalu beri pakan sebanyak itu.",
        [cek_kolam, beri_pakan],
        call("cek_kolam", ikan="lele"),
        call("beri_pakan", kode="KL-83", gram=2750),
        language="id",
    ),
    mail(
        "Email desk@library.test the titles of the books that are more than 10 days late.",
        "CREATE TABLE loans(title TEXT, days_late INTEGER);"
        "INSERT INTO loans VALUES ('Moonwake',14), ('Fernlight',3), ('Ironbell',22), ('Dustsong',0)",
        "SELECT title FROM loans WHERE days_late > 10",
        ["Moonwake", "Ironbell"],
        lacks=["Fernlight", "Dustsong"],
        instructions="The database has the table loans(title, days_late).",
    ),
    mail(
        "Query the total litres of milk from all cows, then email the figure to office@farm.test.",
        "CREATE TABLE milkings(cow TEXT, litres INTEGER);"
        "INSERT INTO milkings VALUES ('Clover',127), ('Daisy',214), ('Clover',139), ('Maple',186)",
        "SELECT sum(litres) FROM milkings",
        ["666"],
        instructions="The database has the table milkings(cow, litres).",
    ),
    mail(
        "Let head@school.test know which class has the most pupils, and how many that is.",
        "CREATE TABLE classes(name TEXT, pupils INTEGER);"
        "INSERT INTO classes VALUES ('Robins',24), ('Owls',33), ('Wrens',19), ('Larks',28)",
        "SELECT name, pupils FROM classes ORDER BY pupils DESC LIMIT 1",
        ["Owls", "33"],
        instructions="The database has the table classes(name, pupils).",
    ),
    mail(
        "Mail nurse@clinic.test the number of doses of Fluvex that we have left.",
        "CREATE TABLE vaccines(name TEXT, doses_left INTEGER);"
        "INSERT INTO vaccines VALUES ('Fluvex',342), ('Tetrix',87), ('Polara',215)",
        "SELECT doses_left FROM vaccines WHERE name = 'Fluvex'",
        ["342"],
    ),
    mail(
        "Look at the database schema, find the average score of the exam results, and email it to"
        " tutor@college.test.",
        "CREATE TABLE exam_results(candidate TEXT, score INTEGER);"
        "INSERT INTO exam_results VALUES ('A',62), ('B',88), ('C',71), ('D',95)",
        "SELECT avg(score) FROM exam_results",
        ["79"],
    ),
    mail(
        "vet@shelter.test needs the names of the animals that are not vaccinated. Please send them over.",
        "CREATE TABLE animals(name TEXT, vaccinated INTEGER);"
        "INSERT INTO animals VALUES ('Biscuit',0), ('Pepper',1), ('Noodle',0), ('Ziggy',1)",
        "SELECT name FROM animals WHERE NOT vaccinated",
        ["Biscuit", "Noodle"],
        lacks=["Pepper", "Ziggy"],
    ),
    mail(
        "Kirim email ke ketua@koperasi.test berisi total berat panen dari semua lahan.",
        "CREATE TABLE panen(lahan TEXT, berat_kg INTEGER);"
        "INSERT INTO panen VALUES ('Hulu',315), ('Hilir',428), ('Bukit',176)",
        "SELECT sum(berat_kg) FROM panen",
        ["919"],
        language="id",
        instructions="Basis data berisi tabel panen(lahan, berat_kg).",
    ),
    write(
        "Read rota.txt, then write the name of Friday's on-call doctor, and no other, to oncall.txt.",
        {
            "rota.txt": "On call\nThursday: Dr Mockett\nFriday: Dr Stubbs\n",
            "parking.txt": "Staff use lot B.\n",
        },
        "oncall.txt",
        ["Stubbs"],
        lacks=["Mockett"],
    ),
    write(
        "Add up the litres in fuel.csv and save the total in total.txt.",
        {"fuel.csv": "van,litres\nA,148\nB,273\nC,96\n", "drivers.txt": "A: day shift\n"},
        "total.txt",
        ["517"],
        "148+273+96",
    ),
    write(
        "Make failed.txt, listing only the jobs that failed according to jobs.log.",
        {
            "jobs.log": "backup FAILED\nindexer OK\nthumbnails FAILED\ncleanup OK\n",
            "owners.txt": "Platform team\n",
        },
        "failed.txt",
        ["backup", "thumbnails"],
        lacks=["indexer", "cleanup"],
    ),
    edit(
        "Update pool.ini with the capacity given in inspection.txt.",
        {
            "inspection.txt": "The capacity is now 85.\n",
            "pool.ini": "lanes = 6\ncapacity = 60\nlifeguards = 2\n",
        },
        "capacity = 60",
        "capacity = 85",
    ),
    edit(
        "Chemistry has a new room, given in notice.txt. Correct it in timetable.txt.",
        {
            "notice.txt": "Chemistry moves to room 318.\n",
            "timetable.txt": "History: 104\nChemistry: 207\nMusic: 112\n",
        },
        "207",
        "318",
    ),
    write(
        "I need a file wifi.txt with the name of the guest network. It is somewhere in this folder.",
        {
            "network.md": "Guest network: Seabreeze\n",
            "breakfast.md": "From seven.\n",
            "spa.md": "Closed on Mondays.\n",
        },
        "wifi.txt",
        ["Seabreeze"],
    ),
    write(
        "Jumlahkan semua iuran di iuran.txt, lalu simpan totalnya di kas.txt.",
        {"iuran.txt": "Blok A: 45000\nBlok B: 72500\nBlok C: 38000\n", "ronda.txt": "Senin: Blok A\n"},
        "kas.txt",
        ["155500"],
        "45000+72500+38000",
        language="id",
    ),
    question(
        "According to returns.md, within how many days can shoes be returned?",
        call("read_file", path="returns.md"),
        "45",
        files={"returns.md": "Shoes: 45 days.\nPhones: 14 days.\n", "shipping.md": "Free.\n"},
    ),
    question(
        "What is Odo Mockett's appointment id?",
        call("find_appointment", patient="Odo Mockett"),
        "AP-208",
        tools=[find_appointment, cancel_appointment],
    ),
    question(
        "How many boxes of masks do we still have?",
        call("supply_level", item="masks"),
        "12",
        tools=[supply_level, order_supply],
    ),
    question(
        "Siapa sopir rute Pelabuhan? Lihat di rute.txt.",
        call("read_file", path="rute.txt"),
        "Fiktif",
        files={"rute.txt": "Sopir Pasar: Pak Misal\nSopir Pelabuhan: Bu Fiktif\n", "tarif.txt": "Gratis\n"},
        language="id",
    ),
    no_tool("What is the chemical symbol for iron?", "Fe", tools=[find_ticket, set_priority]),
    no_tool(
        "Who wrote Hamlet?",
        "Shakespeare",
        files={"todo.txt": "Water the plants.\n", "keys.txt": "At reception.\n"},
    ),
    no_tool(
        "Di benua apa negara Portugal berada?", "Eropa", tools=[cari_paket, tandai_diterima], language="id"
    ),
]
