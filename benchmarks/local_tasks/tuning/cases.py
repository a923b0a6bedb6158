"""The half to tune on."""

from tasks import act, edit, mail, no_tool, question, write

from tukang.testing import call
from tuning.tools import (
    bayar_tagihan,
    cari_cuti,
    cek_tagihan,
    check_out,
    extend_loan,
    ferry_arrival,
    find_claim,
    find_loan,
    find_pupil,
    find_stay,
    fridge_status,
    irrigate,
    mark_absent,
    pay_claim,
    read_field,
    request_technician,
    schedule_shuttle,
    setujui_cuti,
)

TASKS = [
    act(
        "Please check out the guest Ivo Sampler.",
        [find_stay, check_out],
        call("find_stay", guest="Ivo Sampler"),
        call("check_out", stay_id="ST-664"),
    ),
    act(
        'Look up the loan of "The Glass Heron", then extend it by 14 days.',
        [find_loan, extend_loan],
        call("find_loan", title="Glass Heron"),
        call("extend_loan", loan_id=5817, days=14),
    ),
    act(
        "Reimburse Lia Placeholder for her open expense claim.",
        [find_claim, pay_claim],
        call("find_claim", employee="Lia Placeholder"),
        call("pay_claim", claim_id="C-88", amount=215),
    ),
    act(
        "Send shuttle S-4 to the pier for the time when the ferry Petrel arrives.",
        [ferry_arrival, schedule_shuttle],
        call("ferry_arrival", ferry="Petrel"),
        call("schedule_shuttle", shuttle="S-4", time="16:35"),
    ),
    act(
        "If the soil moisture in the barley field is below 30%, water it for 20 minutes.",
        [read_field, irrigate],
        call("read_field", crop="barley"),
        answer="It is at 47%, so I did not water it.",
    ),
    act(
        "Mark Ada Mockett and Ren Stubbs absent today.",
        [find_pupil, mark_absent],
        call("find_pupil", name="Ada Mockett"),
        call("find_pupil", name="Ren Stubbs"),
        call("mark_absent", pupil_id=318),
        call("mark_absent", pupil_id=472),
    ),
    act(
        "Check the dairy fridge, and if it is warmer than 5 degrees, call a technician out to it.",
        [fridge_status, request_technician],
        call("fridge_status", name="dairy"),
        call("request_technician", fridge_id="fr-18"),
    ),
    act(
        "Tolong setujui pengajuan cuti Sari Contoh.",
        [cari_cuti, setujui_cuti],
        call("cari_cuti", nama="Sari Contoh"),
        call("setujui_cuti", id_cuti="CT-407"),
        language="id",
    ),
    act(
        "Cek tagihan air Rumah Kenanga, lalu bayar lunas.",
        [cek_tagihan, bayar_tagihan],
        call("cek_tagihan", pelanggan="Rumah Kenanga"),
        call("bayar_tagihan", nomor="TG-71", jumlah=184500),
        language="id",
    ),
    mail(
        "Email garage@fleet.test the names of the trucks that have done more than 90000 km.",
        "CREATE TABLE trucks(name TEXT, km INTEGER);"
        "INSERT INTO trucks VALUES ('Bison',120400), ('Otter',45100), ('Condor',98750), ('Lynx',8300)",
        "SELECT name FROM trucks WHERE km > 90000",
        ["Bison", "Condor"],
        lacks=["Otter", "Lynx"],
        instructions="The database has the table trucks(name, km).",
    ),
    mail(
        "Query the total overtime hours of all staff, then email the figure to payroll@hr.test.",
        "CREATE TABLE overtime(employee TEXT, hours INTEGER);"
        "INSERT INTO overtime VALUES ('Porter',37), ('Cook',52), ('Porter',18), ('Driver',46)",
        "SELECT sum(hours) FROM overtime",
        ["153"],
        instructions="The database has the table overtime(employee, hours).",
    ),
    mail(
        "Tell ops@hosting.test which service has the highest latency, and what that latency is.",
        "CREATE TABLE services(name TEXT, latency_ms INTEGER);"
        "INSERT INTO services VALUES ('login',120), ('checkout',870), ('search',340), ('media',95)",
        "SELECT name, latency_ms FROM services ORDER BY latency_ms DESC LIMIT 1",
        ["checkout", "870"],
        instructions="The database has the table services(name, latency_ms).",
    ),
    mail(
        "Mail events@hotel.test the number of seats in the hall named Juniper.",
        "CREATE TABLE halls(name TEXT, seats INTEGER);"
        "INSERT INTO halls VALUES ('Juniper',265), ('Cedar',80), ('Willow',140)",
        "SELECT seats FROM halls WHERE name = 'Juniper'",
        ["265"],
    ),
    mail(
        "Look at the database schema, find the average waiting time of the calls, and email it to"
        " lead@support.test.",
        "CREATE TABLE calls(caller TEXT, wait_seconds INTEGER);"
        "INSERT INTO calls VALUES ('A',35), ('B',110), ('C',64), ('D',63)",
        "SELECT avg(wait_seconds) FROM calls",
        ["68"],
    ),
    mail(
        "safety@marina.test needs the names of the boats that are not insured. Please send them over.",
        "CREATE TABLE boats(name TEXT, insured INTEGER);"
        "INSERT INTO boats VALUES ('Seafoam',1), ('Driftwood',0), ('Kestrel',0), ('Halcyon',1)",
        "SELECT name FROM boats WHERE NOT insured",
        ["Driftwood", "Kestrel"],
        lacks=["Seafoam", "Halcyon"],
    ),
    mail(
        "Kirim email ke kepala@museum.test berisi total pengunjung dari semua hari.",
        "CREATE TABLE kunjungan(hari TEXT, pengunjung INTEGER);"
        "INSERT INTO kunjungan VALUES ('Senin',143), ('Selasa',267), ('Rabu',382)",
        "SELECT sum(pengunjung) FROM kunjungan",
        ["792"],
        language="id",
        instructions="Basis data berisi tabel kunjungan(hari, pengunjung).",
    ),
    write(
        "Read menu.txt, then write Tuesday's soup, and no other, to board.txt.",
        {"menu.txt": "Soups\nMonday: lentil\nTuesday: pumpkin\n", "hours.txt": "Lunch is at noon.\n"},
        "board.txt",
        ["pumpkin"],
        lacks=["lentil"],
    ),
    write(
        "Add up the eggs in coops.csv and save the total in eggs.txt.",
        {"coops.csv": "coop,eggs\nA,187\nB,254\nC,68\n", "feed.txt": "Feed at dawn.\n"},
        "eggs.txt",
        ["509"],
        "187+254+68",
    ),
    write(
        "Make vegan.txt, listing only the vegan guests from guests.csv.",
        {"guests.csv": "name,diet\nOdo,vegan\nPia,any\nRen,any\nUna,vegan\n", "venue.txt": "Garden hall\n"},
        "vegan.txt",
        ["Odo", "Una"],
        lacks=["Pia", "Ren"],
    ),
    edit(
        "Update worker.ini with the timeout agreed in decision.txt.",
        {
            "decision.txt": "We agreed on a timeout of 75.\n",
            "worker.ini": "threads = 4\ntimeout = 30\nretries = 2\n",
        },
        "timeout = 30",
        "timeout = 75",
    ),
    edit(
        "The pharmacy has a new extension, given in memo.txt. Correct it in phones.txt.",
        {
            "memo.txt": "The pharmacy is now on 4471.\n",
            "phones.txt": "Reception: 1200\nPharmacy: 3310\nLab: 2850\n",
        },
        "3310",
        "4471",
    ),
    write(
        "I need a file codename.txt with the codename of the next release. It is somewhere in this folder.",
        {
            "release.md": "Next codename: Marigold\n",
            "style.md": "Use short lines.\n",
            "team.md": "Two developers.\n",
        },
        "codename.txt",
        ["Marigold"],
    ),
    write(
        "Jumlahkan semua biaya di perjalanan.txt, lalu simpan totalnya di klaim.txt.",
        {"perjalanan.txt": "Taksi: 86000\nMakan: 47500\nTol: 29000\n", "agenda.txt": "Rabu: rapat\n"},
        "klaim.txt",
        ["162500"],
        "86000+47500+29000",
        language="id",
    ),
    question(
        "According to leave.md, how many days of paid leave do staff get?",
        call("read_file", path="leave.md"),
        "27",
        files={"leave.md": "Paid leave: 27 days a year.\nNotice: 10 days.\n", "dress.md": "Casual.\n"},
    ),
    question(
        "What is the id of Una Dummer's stay?",
        call("find_stay", guest="Una Dummer"),
        "ST-190",
        tools=[find_stay, check_out],
    ),
    question(
        "How moist is the soil where the oats grow?",
        call("read_field", crop="oats"),
        "22",
        tools=[read_field, irrigate],
    ),
    question(
        "Siapa wali kelas 5B? Lihat di kelas.txt.",
        call("read_file", path="kelas.txt"),
        "Rekaan",
        files={"kelas.txt": "Wali 5A: Bu Contoh\nWali 5B: Pak Rekaan\n", "libur.txt": "Minggu\n"},
        language="id",
    ),
    no_tool("What is the chemical symbol for gold?", "Au", tools=[find_loan, extend_loan]),
    no_tool(
        "Who painted the Sistine Chapel ceiling?",
        "Michelangelo",
        files={"todo.txt": "Buy stamps.\n", "bins.txt": "On Mondays.\n"},
    ),
    no_tool("Di benua apa negara Kenya berada?", "Afrika", tools=[cari_cuti, setujui_cuti], language="id"),
]
