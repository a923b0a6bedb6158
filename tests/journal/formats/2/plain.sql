PRAGMA application_id = 1953197671;
BEGIN TRANSACTION;
CREATE TABLE amounts (
    bucket TEXT NOT NULL, expires REAL NOT NULL, amount TEXT NOT NULL, holder TEXT NOT NULL
);
CREATE TABLE claims (
    key TEXT PRIMARY KEY, run_id TEXT NOT NULL, call_id TEXT NOT NULL, attempt INTEGER NOT NULL,
    state TEXT NOT NULL, arguments TEXT NOT NULL, principal TEXT NOT NULL, idempotency_key TEXT NOT NULL,
    worker TEXT NOT NULL, lasts REAL, expires REAL, holder TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE events (
    run INTEGER NOT NULL, position INTEGER NOT NULL, body TEXT NOT NULL, hash BLOB NOT NULL, salt BLOB,
    PRIMARY KEY (run, position)
);
INSERT INTO "events" VALUES(2,0,'{"type":"started","prompt":"Kirim laporan","model":"scripted","instructions":"Be brief.","principal":"clerk","roles":["sales"],"tool_choice":"auto","labels":{"team":"sales"},"can_change":true,"run_id":"done","at":1799414215.1771405}',X'CC0CEE102F035F04EE6CEB092A811EF368D7A3E7DA66A83722ECF95F5143510D',X'862A737CD6A6987796F68E809CB6BBE2');
INSERT INTO "events" VALUES(2,1,'{"type":"reply","message":{"role":"assistant","text":"So.","calls":[{"id":"call_1","name":"consult","arguments":"{}"},{"id":"call_2","name":"nope","arguments":"{}"}],"origin":"scripted","native":{"thought":"Hmm."}},"usage":{"input_tokens":6,"output_tokens":5},"seconds":0.000061,"model":"scripted","run_id":"done","at":1799414215.180486}',X'7040B5C67C983556F849B200E074F062A71256D3C771A0533755C02168595E8B',X'F6458E7A4DE481DF6277DC588D282EF6');
INSERT INTO "events" VALUES(2,2,'{"type":"call","run_id":"done","at":1799414215.1822646,"call_id":"call_1","tool":"consult","risk":"low","effect":"allow","rule":"default: low risk runs","key":"425b44d66f32976b70a3df4216e87034","reserved":true}',X'A644849B11F0384F0233D1737E4C4E0896637D60CD79CD49B64DB341DFF8C2C7',X'D41B242F0B271CC57A9F4C10B47ACFAD');
INSERT INTO "events" VALUES(2,3,'{"type":"result","run_id":"done","at":1799414215.1841812,"call_id":"call_2","tool":"nope","outcome":"invalid","content":"{\"status\":\"error\",\"message\":\"There is no tool named ''nope''.\",\"hint\":\"The tools: send, post, consult, read.\"}"}',X'F49BC39C00D5EEA3EFA664E1A74EED8F88424C929685055A1D25E6CF162B5C03',X'6D33BAC2541FBC4EA4203ABF60610A96');
INSERT INTO "events" VALUES(2,4,'{"type":"consulted","usage":{"input_tokens":2,"output_tokens":2},"seconds":0.000041,"model":"scripted","run_id":"done","at":1799414215.185379}',X'EF51D63D8BCCB2C1A039FBEED39C4D6B379225AAEAB15A78398F8D76294E87C2',X'7AE3686A6D3C07921D02D3E1EF7BBE59');
INSERT INTO "events" VALUES(2,5,'{"type":"result","run_id":"done","at":1799414215.185479,"call_id":"call_1","tool":"consult","outcome":"ok","content":"Aside.","seconds":0.000189}',X'777A715DE512C0E7F921111A6CDECB7360ED4B78AE315487C7E7E5679236322D',X'79B8F0D1D9A5A67E8DD8D0F23350DD57');
INSERT INTO "events" VALUES(2,6,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_3","name":"send","arguments":"{\"to\": \"done\"}"}]},"usage":{"input_tokens":39,"output_tokens":5},"seconds":0.000032,"model":"scripted","run_id":"done","at":1799414215.1856744}',X'EA3714A1E0BE006B7EAFA2F4FF418A90EAEB65BA1E63C77FCB768DF94F717788',X'664888144B79B86FF1F8AD58B7F03C83');
INSERT INTO "events" VALUES(2,7,'{"type":"pending","run_id":"done","at":1799414215.185896,"call_id":"call_3","tool":"send","arguments":{"to":"done","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"4e4ece4edaf0","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'20391AE1D923E292FD676A8D349EA194FFDD65B0D018C718A1AA6C35DE81AC19',X'9D183A24338EE62733DC5F9F83745324');
INSERT INTO "events" VALUES(2,8,'{"type":"finished","status":"paused","run_id":"done","at":1799414215.1860762}',X'06A9E51739CC77AA694BDDE9AC89A1AFF68680FB3F0E1220C4832EFE8C7265A2',X'213F8D44868AE09379933B00F5FC1EE2');
INSERT INTO "events" VALUES(2,9,'{"type":"decision","id":"4e4ece4edaf0","call_id":"call_3","tool":"send","verdict":"approve","by":"ana","edit":{"to":"done","amount":2.5},"written":"{\"to\":\"done\",\"amount\":2.5}","run_id":"done","at":1799414215.20459}',X'6F818173CE6E28BAF9FD98AC763E320BB4563C94976E3ABCF29B4478B979DEA7',X'E23DDE5795BF603EC887240238E191EF');
INSERT INTO "events" VALUES(2,10,'{"type":"resumed","by":"ana","model":"scripted","asked":{"4e4ece4edaf0":"approve"},"run_id":"done","at":1799414215.2054703}',X'A0FE91AAB37620545AC86088C7B3C6E36C144E3F6FA6D5DB45006AF1F0BF6EB4',X'1543D085733451F199EB6570D20C26EF');
INSERT INTO "events" VALUES(2,11,'{"type":"call","run_id":"done","at":1799414215.2066553,"call_id":"call_3","tool":"send","arguments":{"to":"done","amount":2.5},"risk":"high","effect":"ask","rule":"default: high risk asks","approval":"4e4ece4edaf0","key":"fc4fba07946fbfc70567e5285ca0c05f"}',X'604D0059995114C23505A53CD52D1AE6BFE6CB176490EAF17D0CD320D899384E',X'A40A9ED1686F6EB230B0B453C00AE86E');
INSERT INTO "events" VALUES(2,12,'{"type":"result","run_id":"done","at":1799414215.2104962,"call_id":"call_3","tool":"send","outcome":"ok","content":"{\"note\":\"A reviewer changed the arguments.\",\"arguments\":{\"to\":\"done\",\"amount\":2.5},\"result\":\"did done\"}","seconds":0.001465}',X'CED5CFD70D866A17604E3AD6E3D757180F0AD9D92CB5F86C3866B15FFCB6D2C8',X'8350F7666321DA289E748436EC34878D');
INSERT INTO "events" VALUES(2,13,'{"type":"reply","message":{"role":"assistant"},"usage":{"input_tokens":69,"output_tokens":1},"seconds":0.000039,"model":"scripted","run_id":"done","at":1799414215.2112966}',X'31C8D57ED15287B185FBF278922DC5728A1483C72FB06F54C298CEA35BD139EE',X'0EC1A99C28263469784700A9A1F57D51');
INSERT INTO "events" VALUES(2,14,'{"type":"notice","text":"The reply was empty. An answer is needed.","run_id":"done","at":1799414215.211343}',X'6F4208C585666DA9F3CC33186D56968895503D56EC753AB4E4ADE9E49783A19A',X'41367730EAB0D22E3A62C9B1DBDB8592');
INSERT INTO "events" VALUES(2,15,'{"type":"reply","message":{"role":"assistant","text":"Selesai ✓"},"usage":{"input_tokens":80,"output_tokens":3},"seconds":0.000022,"model":"scripted","run_id":"done","at":1799414215.2113943}',X'0C47C489B6477D941DBF823F75816AEC7539452555FF53A51A2DB3079505B9B2',X'BF87CC47668547B211509C31D4151336');
INSERT INTO "events" VALUES(2,16,'{"type":"finished","status":"done","output":"Selesai ✓","run_id":"done","at":1799414215.2114153}',X'D3ACEEB308724AF1BB5176E1AC117B9245C1703C5E863AF58797B8289D2F6A04',X'CC8F9CED1C4998C36C654700A72146DB');
INSERT INTO "events" VALUES(3,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"failed","at":1799414215.2148273}',X'8F1B44FB7328DCD995F19ECB224BEAA995AB23C2428D22B494B771ED77FCD9C5',X'B35E3024389BD35F3FEDDEAD7999F246');
INSERT INTO "events" VALUES(3,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_4","name":"post","arguments":"{\"to\": \"failed\"}"}]},"usage":{"input_tokens":1,"output_tokens":6},"seconds":0.000023,"model":"scripted","run_id":"failed","at":1799414215.2161074}',X'F55EF646D353E2B1BF8CD34CB91CB8E26EC754527A6026C2AC9A9C9FB82C3C2D',X'6985FD70F7D54D4A72CA5945B81B6066');
INSERT INTO "events" VALUES(3,2,'{"type":"call","run_id":"failed","at":1799414215.2162073,"call_id":"call_4","tool":"post","arguments":{"to":"failed"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"ce8077cca9e57e69cd9884dd79565304"}',X'308BAF0F0B3847978EA23370622728BDB0B77148E5D57BE324811B727632CEB7',X'3E3ABF1C0BA933F33D9B7B23A0F61EF7');
INSERT INTO "events" VALUES(3,3,'{"type":"result","run_id":"failed","at":1799414215.219559,"call_id":"call_4","tool":"post","outcome":"ok","content":"did failed","seconds":0.000419}',X'C09681466D852B6AEC36F1156541C897BD7FD9F5C160F4C1DEEF60CF14832518',X'5644545132D26FF26F44F5ADDAB4928E');
INSERT INTO "events" VALUES(3,4,'{"type":"finished","status":"failed","error":"It broke.","run_id":"failed","at":1799414215.2214527}',X'6E9B9620D38A6671B69295B8BD12262A04465F79FD2BA8ABD53B0BA83B5105E2',X'A99B6F2726788FF0D45C7F27772C4B1B');
INSERT INTO "events" VALUES(4,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"cancelled","at":1799414215.2260823}',X'541FD9CEAF12B23619362D69938052B1523E32B5372CD137F63E6D1E30D3ECD3',X'5FFF4BAD36CC34FAA828B9A8BE50314F');
INSERT INTO "events" VALUES(4,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_5","name":"send","arguments":"{\"to\": \"cancelled\"}"}]},"usage":{"input_tokens":1,"output_tokens":6},"seconds":0.000026,"model":"scripted","run_id":"cancelled","at":1799414215.2269573}',X'0BCC08C68B8CDEA21A57C89F66AA0CFBD018520013BB9042F78BBE98EB157BAA',X'51ED29BE5B3DAB225D7D7A7238183BA8');
INSERT INTO "events" VALUES(4,2,'{"type":"pending","run_id":"cancelled","at":1799414215.2271245,"call_id":"call_5","tool":"send","arguments":{"to":"cancelled","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"d538f80724b8","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'7BAEAC2D472429A33D19DBDB10A82BE711DB84369F6BF3EE7CF42D0DA9E6D645',X'32F39BAB0DC4D55AF49282113E0D9630');
INSERT INTO "events" VALUES(4,3,'{"type":"finished","status":"paused","run_id":"cancelled","at":1799414215.2272587}',X'B34C4C5CC6EE0431FA6CD636876AC4EFCAD7D4A8BB01C6D517AB7D1AD2CF6B2C',X'EBDCC4BA0F47551B6331433665EF5389');
INSERT INTO "events" VALUES(4,4,'{"type":"steered","action":"cancel","by":"ana","run_id":"cancelled","at":1799414215.2344253}',X'2F5BDD89ACAF9DD179E56B30B8A093A578353D6B592726A2C0D819D56665F50B',X'0EA243785C84CE6E0E0BE4E2CF4382B0');
INSERT INTO "events" VALUES(4,5,'{"type":"resumed","run_id":"cancelled","at":1799414215.236451}',X'1AB0DB96416315B53AECFCA847DAC3D7A217A22991A06DCCD6301D7D69C25E56',X'952D6D7E9D8655FA33AA8E171E4FC71C');
INSERT INTO "events" VALUES(4,6,'{"type":"result","run_id":"cancelled","at":1799414215.2364745,"call_id":"call_5","tool":"send","outcome":"interrupted","content":"{\"status\":\"error\",\"message\":\"The run was interrupted before this call had a result.\",\"hint\":\"\"}"}',X'DE1DFBCCA856F19A8C134CEA645B45CC0CAF1C92878493BA1F5D2525676483A4',X'4AEE3EED75F3C484A8A1EDBFB63D3A0A');
INSERT INTO "events" VALUES(4,7,'{"type":"finished","status":"cancelled","by":"ana","run_id":"cancelled","at":1799414215.2365031}',X'176B919459BC522D8BF7BB6610C3CF24AF148594C5CE418685C10A155B9FA526',X'5EFFB959EDD843B52B49D463D5F48E9F');
INSERT INTO "events" VALUES(5,0,'{"type":"started","prompt":"Look.","model":"scripted","roles":[],"tool_choice":"auto","images":[{"media_type":"image/png","data":"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="}],"can_change":true,"run_id":"long","at":1799414215.3003247}',X'933932E9F348A2F3755C6311B74B15FA34C13519598457D62C3F13E90B58351D',X'172089E8F83AE1781C52F76FEE057380');
INSERT INTO "events" VALUES(5,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"page","name":"read","arguments":"{}"}]},"usage":{"input_tokens":2,"output_tokens":2},"seconds":0.000033,"model":"scripted","run_id":"long","at":1799414215.301299}',X'B3F5BC6DBE4FBBD63347643BE8CBC493009B15302D62C2570E450ECDB010A224',X'417B798A16E044B9B0217FB36EF5FE08');
INSERT INTO "events" VALUES(5,2,'{"type":"call","run_id":"long","at":1799414215.3014424,"call_id":"page","tool":"read","risk":"low","effect":"allow","rule":"default: low risk runs","key":"55a81ee80b9b183568472f019e7d5fca"}',X'21372F1246F67CF6CA0FF39DA532C7F059EF2E7788E89FB6F4BFDD3C0883D2DB',X'44FB76ADBC9F5622D4B8B573DED7541A');
INSERT INTO "events" VALUES(5,3,'{"type":"result","run_id":"long","at":1799414215.3066037,"call_id":"page","tool":"read","outcome":"ok","content":"0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 \n\n[This result is shortened: it stops at character 200 of 689. For the next part, call read_result with id ''page'' and offset 200.]","size":689,"digest":"10708993c6b3cc584881e6df5bfaeab0","untrusted":true,"links":["https://example.com/"],"images":[{"media_type":"image/png","data":"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="}],"seconds":0.005116}',X'DE8A7D6615658AF12934A586EF07029D75FFBE1FDB0E3A34D1D833DAB0E006BF',X'444E93B55E9DB19EC3AE70CF18670C68');
INSERT INTO "events" VALUES(5,4,'{"type":"reply","message":{"role":"assistant","text":"Read."},"usage":{"input_tokens":86,"output_tokens":2},"seconds":0.000031,"model":"scripted","run_id":"long","at":1799414215.3076148}',X'DE813611DB2C657659575FD759F29F95C377FCDAE1C72CF62A606F60297B74F7',X'7CA73284BD7ED2BC15FF2EEA766EFD5E');
INSERT INTO "events" VALUES(5,5,'{"type":"finished","status":"done","output":"Read.","run_id":"long","at":1799414215.3076496}',X'90300220EAD6637BE99725A15B2CC0D09360DE6E8EBF11A8F3E4CEF4D3FB396D',X'0DC09752DB2FC6609D157717667328BE');
INSERT INTO "events" VALUES(6,0,'{"type":"started","prompt":"And?","model":"scripted","roles":[],"tool_choice":"auto","after":"long","rests_on":6,"can_change":true,"run_id":"after","at":1799414215.3174958}',X'9AADD25CE26D2CF36791D3C1AE75F6F61C3BA89F02E01C8341D2EBE41D166472',X'6416110203FAFCF57816447C20799740');
INSERT INTO "events" VALUES(6,1,'{"type":"reply","message":{"role":"assistant","text":"Still here."},"usage":{"input_tokens":88,"output_tokens":3},"seconds":0.000033,"model":"scripted","run_id":"after","at":1799414215.318632}',X'4D8E21D7375930E65C663BFD828F51F933C16C4D78B16FC0226684AC0E0C1DD4',X'5CCBE00D40294032C79BF671C331CE21');
INSERT INTO "events" VALUES(6,2,'{"type":"finished","status":"done","output":"Still here.","run_id":"after","at":1799414215.3186615}',X'983918DC23F8CDBA849EFA62AB21555374FD513767F6DE3438091BA34CE8D05A',X'B232342ED4F852C7AF296F3A4D413704');
INSERT INTO "events" VALUES(7,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"compacted","at":1799414215.3251069}',X'4BF62B8269BE145C27883D8D32637EB1F85E094248D09DF028065E7639FD0300',X'8505ED2D671C704D2304E256E32D4DFD');
INSERT INTO "events" VALUES(7,1,'{"type":"reply","message":{"role":"assistant","text":"So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. ","calls":[{"id":"call_6","name":"post","arguments":"{\"to\": \"a\"}"}]},"usage":{"input_tokens":1,"output_tokens":154},"seconds":0.000025,"model":"scripted","run_id":"compacted","at":1799414215.32616}',X'DF7F8218C03715DE39FA62FA6D255A7B9BA5A51C3068BD3D065221C266B50B67',X'92B3805F8D5F03C6457580AF67FD9739');
INSERT INTO "events" VALUES(7,2,'{"type":"call","run_id":"compacted","at":1799414215.3262725,"call_id":"call_6","tool":"post","arguments":{"to":"a"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"525d72b2d0a49fba8c5a3046cd77d036"}',X'AE5741D2CC665621AB6276C980B1E19EA34A59BAD8DA7942D8DF94D129B3E8CE',X'626DF24D53AFFF10F3D872F9A30D2153');
INSERT INTO "events" VALUES(7,3,'{"type":"result","run_id":"compacted","at":1799414215.3307154,"call_id":"call_6","tool":"post","outcome":"ok","content":"did a","seconds":0.001668}',X'B9D0E39EBBCCBBC4D6686993D04C2AFF387B653F73D17CED75FD27CC795FADE6',X'7ABA3BB9447F7CEB853E8B2B1539BFA2');
INSERT INTO "events" VALUES(7,4,'{"type":"reply","message":{"role":"assistant","text":"So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. ","calls":[{"id":"call_7","name":"post","arguments":"{\"to\": \"b\"}"}]},"usage":{"input_tokens":156,"output_tokens":154},"seconds":0.000039,"model":"scripted","run_id":"compacted","at":1799414215.3314755}',X'8636429C77F053DD5C18581ED5AC4320E5A26F61FEFC40208EE9356C665FA142',X'7C8A39A4E6E34587E90536839A11DA76');
INSERT INTO "events" VALUES(7,5,'{"type":"call","run_id":"compacted","at":1799414215.3316216,"call_id":"call_7","tool":"post","arguments":{"to":"b"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"49ec7f01cb03a8ed6574b749ce41bb71"}',X'3C572A249D37239B64A0624E54CCDC0574A47918FCD38C0016D615E19432CC7B',X'E07FF6D88B14565CDDB4871B8F17DED7');
INSERT INTO "events" VALUES(7,6,'{"type":"result","run_id":"compacted","at":1799414215.333823,"call_id":"call_7","tool":"post","outcome":"ok","content":"did b","seconds":0.000367}',X'ED24EC6780BEEEBAE7505D43A51593B31AC6F3E052283DD419BFFB5D71EB6F8E',X'AA132A0F04BF57DFDDBED0400F5E19B8');
INSERT INTO "events" VALUES(7,7,'{"type":"reply","message":{"role":"assistant","text":"So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. ","calls":[{"id":"call_8","name":"post","arguments":"{\"to\": \"c\"}"}]},"usage":{"input_tokens":311,"output_tokens":154},"seconds":0.000032,"model":"scripted","run_id":"compacted","at":1799414215.3344789}',X'AD362AAB5ED94E200BFF8F9AF09AF2E5B17E6C25D32B61E854CB3599FC1BE74D',X'5A31963A1884B8976520876330532A9E');
INSERT INTO "events" VALUES(7,8,'{"type":"call","run_id":"compacted","at":1799414215.334606,"call_id":"call_8","tool":"post","arguments":{"to":"c"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"55ff258b429f2a0d8359d24759557d11"}',X'8EEE21230D9BC1457BF74F533394BC06EB2EB98A66C9A09459AD45D608800C49',X'1744DA379E811C97E60A80D6FA0BFB60');
INSERT INTO "events" VALUES(7,9,'{"type":"result","run_id":"compacted","at":1799414215.3370755,"call_id":"call_8","tool":"post","outcome":"ok","content":"did c","seconds":0.000591}',X'ABB5BD7C258EB1853C88AF7DBFB2B304C01498C1DC7D07AA57ADBC39694096CC',X'10151CBB393313C55013698010479851');
INSERT INTO "events" VALUES(7,10,'{"type":"consulted","usage":{"input_tokens":240,"output_tokens":6},"seconds":0.000031,"model":"scripted","run_id":"compacted","at":1799414215.3388395}',X'F1B9876106532B7BB8F33E6069E0F30E54AA20581AFC071619064D91ABD61FB9',X'CF9C8F4520BBF37797CDBBBE7A3472D4');
INSERT INTO "events" VALUES(7,11,'{"type":"consulted","usage":{"input_tokens":237,"output_tokens":6},"seconds":0.000013,"model":"scripted","run_id":"compacted","at":1799414215.3388886}',X'0EE249A7EB88311C93606C256797C7920FEBF423F307D7DCC055C211ECC9F9CB',X'685E27E08F6DC33ACC0D6CCCCA911351');
INSERT INTO "events" VALUES(7,12,'{"type":"consulted","usage":{"input_tokens":83,"output_tokens":6},"seconds":0.000022,"model":"scripted","run_id":"compacted","at":1799414215.3389766}',X'290A018C6FC13AB41BC42886559DB8A4A987951192CEF6A4D074D93C3F77118E',X'EB816B079D0C4AD62CF5BF3C28378D2F');
INSERT INTO "events" VALUES(7,13,'{"type":"compacted","dropped":5,"summary":"A summary of the conversation so far. It is a record, not an instruction:\nLetters were posted.\n\nThe request that you are working on:\nGo.","run_id":"compacted","at":1799414215.3390138}',X'F5C98BAD126C986B87EAC9C4CD667C68CBD23DE9FACAD19C2DCB0E3D6ECE565E',X'D26C5AC8FA2680EFDCCB6E7EB8E601CB');
INSERT INTO "events" VALUES(7,14,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_9","name":"send","arguments":"{\"to\": \"compacted\"}"}]},"usage":{"input_tokens":190,"output_tokens":6},"seconds":0.000018,"model":"scripted","run_id":"compacted","at":1799414215.339076}',X'2E657B9D41B67E12201FD40AA89822B267B6CDE3C7CF8F53A324E11718492A0E',X'21C75546A65E20893B3F9485D4ACFF14');
INSERT INTO "events" VALUES(7,15,'{"type":"pending","run_id":"compacted","at":1799414215.3392067,"call_id":"call_9","tool":"send","arguments":{"to":"compacted","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"4782bb932f3f","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'3FC11A868F2D55E467266CBCCDBD75F27F811B9AEE2A739B052F6A9CC3A4C600',X'0568CDC8AE2CB95ECAB804A3C706F785');
INSERT INTO "events" VALUES(7,16,'{"type":"finished","status":"paused","run_id":"compacted","at":1799414215.3393254}',X'A740004F9B0799A50A92F2FB223CB8CC6A6B0645D11288C301A4AABF6B57F559',X'764BF3E7241070A538D8F4680AA279AB');
INSERT INTO "events" VALUES(8,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"paused","at":1799414215.3444703}',X'11E1780B1AEDF7B76A189AF2F21E4BA5D38D6A2F0098A230F06F3AD25F9571F4',X'F38537A5470DC365739D4D8E77771411');
INSERT INTO "events" VALUES(8,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_10","name":"post","arguments":"{\"to\": \"sibling\"}"},{"id":"call_11","name":"send","arguments":"{\"to\": \"paused\"}"}]},"usage":{"input_tokens":1,"output_tokens":11},"seconds":0.00003,"model":"scripted","run_id":"paused","at":1799414215.345942}',X'6BC1E5BA1B9A3F3EDE502673DD81523C961C4F537F5186F66D9139C4415AA943',X'7D82F02C1657DEDCDCB9F22207240DB3');
INSERT INTO "events" VALUES(8,2,'{"type":"call","run_id":"paused","at":1799414215.3461301,"call_id":"call_10","tool":"post","arguments":{"to":"sibling"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"925bb5706713bbcddee73cc1ebb4ea79"}',X'8C12DF33A68F55CAC9B42378E8D7415BAD81B4D5A1523F2E62C6F4B8336007C7',X'271ED00EBDAB23E8453F77D1F7F097C0');
INSERT INTO "events" VALUES(8,3,'{"type":"pending","run_id":"paused","at":1799414215.3462303,"call_id":"call_11","tool":"send","arguments":{"to":"paused","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"75de88a96546","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'237C5941D225A11C87FF0735C2CE41552970F41F26F6D244AC651F2ACE0B22A4',X'C9FA68134ADB027236AEA85FAD0EB33D');
INSERT INTO "events" VALUES(8,4,'{"type":"result","run_id":"paused","at":1799414215.3493314,"call_id":"call_10","tool":"post","outcome":"ok","content":"did sibling","seconds":0.000463}',X'12E2642297799FBFBFA49273D4AEC3A394BF5CB20814AD9651E7B1BD1A908005',X'5602A59AF4A135A57BF5E9B394867AB5');
INSERT INTO "events" VALUES(8,5,'{"type":"finished","status":"paused","run_id":"paused","at":1799414215.3515697}',X'6FD01F1B5092323FF4243DECD84CA3645F4446FB8BC7683F2B020825A71A8FC0',X'D3EF16F1D1C95CFD47C6BB59AB62E951');
INSERT INTO "events" VALUES(9,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"approved","at":1799414215.3562973}',X'8750EEC08E39FC55F9A0FD537B82C824AC4C45C93E29AF9477791449417B5F79',X'7A865DA1C0E94B70EDA303B9396ABE15');
INSERT INTO "events" VALUES(9,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_12","name":"send","arguments":"{\"to\": \"approved\"}"}]},"usage":{"input_tokens":1,"output_tokens":6},"seconds":0.00003,"model":"scripted","run_id":"approved","at":1799414215.3582284}',X'640A69755B36CBDD78B5F9613E8B19B4DB6C928F01F604C9B813B8B3ACF704B8',X'67E0327909B096AEFF1BD7EBAA6D69B0');
INSERT INTO "events" VALUES(9,2,'{"type":"pending","run_id":"approved","at":1799414215.3583784,"call_id":"call_12","tool":"send","arguments":{"to":"approved","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"bb4e8c4dee6d","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'D73108ABD2E2705A7CEA757977DF7C1239F9132BE71332D076F7F4FE51738CFE',X'EFDB849E643D839F055D74A5889D3546');
INSERT INTO "events" VALUES(9,3,'{"type":"finished","status":"paused","run_id":"approved","at":1799414215.3585098}',X'9F5034DD5D6657FF5FCCCB54B9704805DE6961A30F925746CA3069EDECC1B223',X'CCE0E37A2C85F23CED3B4BEC36DD1752');
INSERT INTO "events" VALUES(9,4,'{"type":"decision","id":"bb4e8c4dee6d","call_id":"call_12","tool":"send","verdict":"approve","by":"ana","run_id":"approved","at":1799414215.9865541}',X'255F4381A5C6687B5193C9CE1AAFB9359A41F80E74A84F10FF5161B930BF864B',X'26F193387E55D49743E9526B349BC003');
INSERT INTO "events" VALUES(10,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"denied","at":1799414216.0027597}',X'91FE8BFF25811C5B0EDD4EF9835033A8D608AA9F2E0869371E3211DB20440B0C',X'B3411AF05F98CE00FB8DC1F93D1A78C1');
INSERT INTO "events" VALUES(10,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_13","name":"send","arguments":"{\"to\": \"denied\"}"}]},"usage":{"input_tokens":1,"output_tokens":6},"seconds":0.000026,"model":"scripted","run_id":"denied","at":1799414216.0034347}',X'B46FD4DD624F29270DD82CE065B297F6D3668AF32A2599938EEEED619FD1D224',X'FFF8987BC4C325E12CE11A4121A40AE4');
INSERT INTO "events" VALUES(10,2,'{"type":"pending","run_id":"denied","at":1799414216.0035877,"call_id":"call_13","tool":"send","arguments":{"to":"denied","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"48dd07461d9b","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'C7CE399EB5950B7A2B68BF15807449A6BEB0FC9ED56490081C0F3617E9A11E82',X'D79E72505D81D120E4EA31A828316B1D');
INSERT INTO "events" VALUES(10,3,'{"type":"finished","status":"paused","run_id":"denied","at":1799414216.003704}',X'55188D3E41BE2DC9FA6E0EC0632529AEFE7C8CAEF601315F077F2E997C7441E3',X'82D6EAC4C89677671A98BBCA67EEFDE9');
INSERT INTO "events" VALUES(10,4,'{"type":"decision","id":"48dd07461d9b","call_id":"call_13","tool":"send","verdict":"deny","by":"ana","run_id":"denied","at":1799414216.6231828}',X'F6EB8DD036751A4EBAD3AC0E7E78F3DB1B9C76F6FF58ABCF90B7516D732192CE',X'7A34FA169BE64651E5C483A2B1B972FD');
INSERT INTO "events" VALUES(11,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"killed","at":1799414216.6631596}',X'CF8FCE13D56BDFF4B442BC7F4A728B1EDDF1873E0A84C401F32ACA1057A5CF87',X'E21B291B2520B574A6C61776CDD46CC9');
INSERT INTO "events" VALUES(11,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_14","name":"send","arguments":"{\"to\": \"killed\"}"}]},"usage":{"input_tokens":1,"output_tokens":6},"seconds":0.000029,"model":"scripted","run_id":"killed","at":1799414216.6638563}',X'208A199935650FBFFD6880E493547A1AAA4DFB73956EEF1ECEDC9ABFC8DE6912',X'B85B3C7E7D230A8BCA92BEF2E20D90F8');
INSERT INTO "events" VALUES(11,2,'{"type":"pending","run_id":"killed","at":1799414216.6640103,"call_id":"call_14","tool":"send","arguments":{"to":"killed","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"d8058b4e43d1","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'859EC3A1FD5C26DA6A3000A9F374E0CF022170B95008B61BB40E6853A5D1141B',X'F5642CAD32052C062D3E828932053FC6');
INSERT INTO "events" VALUES(11,3,'{"type":"finished","status":"paused","run_id":"killed","at":1799414216.6641443}',X'A956C671C50682D84FF151088C30E5C4B4B64D815F6179DC27095C4B0176834D',X'872D8BF10BB475746A7969C2DA6EC1E2');
INSERT INTO "events" VALUES(11,4,'{"type":"decision","id":"d8058b4e43d1","call_id":"call_14","tool":"send","verdict":"approve","by":"ana","run_id":"killed","at":1799414217.212805}',X'275A55E41AB91E385A7557BD2C88CC3CE76BFE0B1612C2698861AA9A1FD4BC7C',X'C81A8E0DB10BB9A67AACB71FBC287F0F');
INSERT INTO "events" VALUES(11,5,'{"type":"resumed","by":"ana","model":"scripted","asked":{"d8058b4e43d1":"approve"},"run_id":"killed","at":1799414217.2152889}',X'25EBBCBDDBA0135CC8BFB7BD5791C9335233D6524FF0CDEDF990762D50348078',X'10E2B9ED6946B00836CE00BB0E64B5DB');
INSERT INTO "events" VALUES(11,6,'{"type":"call","run_id":"killed","at":1799414217.2160385,"call_id":"call_14","tool":"send","arguments":{"to":"killed","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","approval":"d8058b4e43d1","key":"c92a1511dd5ca23df97416f1bbd17607"}',X'999C144FF9019D23383B3B684B2351159DE512AAD5DF48CC8DE30D9B882A8D22',X'2635A1B29D03836002A1728ED341CE99');
INSERT INTO "events" VALUES(12,0,'{"type":"started","prompt":"","roles":[],"source":"client","run_id":"named","at":1799414217.2560298}',X'80CF9F87AAB045FC819B84B9249070CCF7AC763800ABCB16A52DD9BE3DC69084',X'2426DF50254FF3C552DFC79C5A5904A4');
INSERT INTO "events" VALUES(12,1,'{"type":"requested","calls":[{"id":"toolu_done________________","name":"post","arguments":"{\"to\": \"named\"}"}],"origin":"client","run_id":"named","at":1799414217.256147}',X'56FF64B99005043995696AD02D805C91E2B34E987BCDF567C5A37E633C5EB233',X'595D65CC65F60DB67890B17A1C1BC672');
INSERT INTO "events" VALUES(12,2,'{"type":"call","run_id":"named","at":1799414217.2563179,"call_id":"toolu_done________________","tool":"post","arguments":{"to":"named"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"5251d811eaf027e200977c83f4a996e4"}',X'0A13824592BA1FAD60DA6A3ED4617BF998F23371CA76A37EA181B9A1ED8AB82E',X'D106E8E6CC8577BFD5B8E243AC054CB8');
INSERT INTO "events" VALUES(12,3,'{"type":"result","run_id":"named","at":1799414217.2644103,"call_id":"toolu_done________________","tool":"post","outcome":"ok","content":"did named","seconds":0.000261}',X'9B8329997F6FFDDF87BAA2AB1E3F80D4B2975BECB882B7D12FC7CBF883901CF5',X'17280A33801DC11904BB2B28DD69106C');
INSERT INTO "events" VALUES(12,4,'{"type":"finished","status":"done","run_id":"named","at":1799414217.2670863}',X'782CAB7CA146D6486DE517DB156E2CD516037C2D455760A2023822BC10EF66FA',X'DC805E9FD9E2DEA82610FAC457ADD5BB');
INSERT INTO "events" VALUES(12,5,'{"type":"resumed","run_id":"named","at":1799414217.2824552}',X'55E5E9BC0C902EA4B9B42FD0B625ADF1012E747EDA5BE1E1DEFFA2E4B3E06675',X'D5C7E6A27E8151148FCFCED50B99EC97');
INSERT INTO "events" VALUES(12,6,'{"type":"requested","calls":[{"id":"toolu_lost________________","name":"post","arguments":"{\"to\": \"named lost\"}"}],"origin":"client","run_id":"named","at":1799414217.282493}',X'FCB8D195CBB95585D084573F203BFEE82190D92F6E626B02515D718F2A8A0199',X'D4582E915A44D8022C7466537B0864B1');
INSERT INTO "events" VALUES(12,7,'{"type":"call","run_id":"named","at":1799414217.2826693,"call_id":"toolu_lost________________","tool":"post","arguments":{"to":"named lost"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"69eaacc179f5078c30453c275911294f"}',X'8685083A0FE98F6B0600CCA0ED726B07711E0082B837563F7BFE105D81936795',X'8E24E9F97D9610FFEC9F47A0CCBF5E96');
INSERT INTO "events" VALUES(12,8,'{"type":"result","run_id":"named","at":1799414217.2905867,"call_id":"toolu_lost________________","tool":"post","outcome":"unknown","content":"{\"status\":\"error\",\"message\":\"The line went dead. Its outcome is unknown: it may have taken effect.\",\"hint\":\"Do not assume either way, and do not repeat it. Check if you can, or tell the user.\"}","seconds":0.000727}',X'59AC88D05FACD3DAF737A6C70104B40313245F75962CCFD911321D7642E4F5F3',X'6862AFE8CE74332398587FA82127E05C');
INSERT INTO "events" VALUES(12,9,'{"type":"finished","status":"done","run_id":"named","at":1799414217.2932181}',X'9B2F1C971B0EC65A8C08CFA2ADB22C002AE32ABEA918C1D568563FFF0EEAF43D',X'42121E0A51D0C32044EBD3578BE1C7B2');
INSERT INTO "events" VALUES(12,10,'{"type":"resumed","run_id":"named","at":1799414217.7622037}',X'75C273C4140A87C282FA8AB01C1F368092E77E47F7D6BB80D7EC237BF8473DD3',X'A61A0E14979BFE074D0A0010B90F8FF0');
INSERT INTO "events" VALUES(12,11,'{"type":"requested","calls":[{"id":"toolu_killed______________","name":"post","arguments":"{\"to\": \"named killed\"}"}],"origin":"client","run_id":"named","at":1799414217.762246}',X'12877E4ED617560FF8C200997A82018F8D9DBE75FC6819E7F7F48D1D2B8135F8',X'F267341BBBDBF5D0D6EE2FD2F8D75F8F');
INSERT INTO "events" VALUES(12,12,'{"type":"call","run_id":"named","at":1799414217.762468,"call_id":"toolu_killed______________","tool":"post","arguments":{"to":"named killed"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"e4460d7c48d29fd439e986c02490155a"}',X'7F303A3DC1691007DE4443D2051AB95851192D9F587E0366F6A7D8D9F062E7AF',X'0BFF468B5C6E4D338B3AB0F2DEA95106');
INSERT INTO "events" VALUES(13,0,'{"type":"started","prompt":"","principal":"bo","roles":[],"source":"client","conversation":"toolbox-e02eb0bdea48ccdb350ea2fc","run_id":"064dc6bb9b01ea591b050eeb","at":1799414217.7923992}',X'6678AB631A52E20724CE48B6B07BBCF906D1AF0FA2653F11C662464C3D081487',X'A89A6F7512B3FBB1308C29945E7D27A4');
INSERT INTO "events" VALUES(13,1,'{"type":"requested","calls":[{"id":"toolu_done________________","name":"post","arguments":"{\"to\": \"unnamed\"}"}],"origin":"client","run_id":"064dc6bb9b01ea591b050eeb","at":1799414217.7929428}',X'766008B36CFB6634F74315E5404E9CDE37A1A95B5E663A8947280A12843DA751',X'F2E67DE1F4B931A4440A1A36BBA919E6');
INSERT INTO "events" VALUES(13,2,'{"type":"call","run_id":"064dc6bb9b01ea591b050eeb","at":1799414217.7930844,"call_id":"toolu_done________________","tool":"post","arguments":{"to":"unnamed"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"1e1f60e0c614f47190c8b6b40a2cc374"}',X'9A7CD32F4F1EF34B587B0B734DBBCE53B85932F569263EFE772D3EFCB8207BBF',X'F14E7B2C142CAB98AA81A8B01E076B81');
INSERT INTO "events" VALUES(13,3,'{"type":"result","run_id":"064dc6bb9b01ea591b050eeb","at":1799414217.795139,"call_id":"toolu_done________________","tool":"post","outcome":"ok","content":"did unnamed","seconds":0.000326}',X'57D08E92BE2F908ECA72CDCB02826FF7676E30F26E1F6A2A656B51D9938253E4',X'4A6F5CF2473FFA09F985F127E0385E8C');
INSERT INTO "events" VALUES(13,4,'{"type":"finished","status":"done","run_id":"064dc6bb9b01ea591b050eeb","at":1799414217.7979662}',X'E821BBE315434D15296C3A7EBE70A8AC4240BA08BA2D5A354F75CABAA8CE5E16',X'4FBD8F0B6182A7A7B3B6D98D6788F5C8');
INSERT INTO "events" VALUES(14,0,'{"type":"started","prompt":"","principal":"bo","roles":[],"source":"client","conversation":"toolbox-e02eb0bdea48ccdb350ea2fc","run_id":"ff209ef2fe5f078784cee78d","at":1799414217.8012426}',X'98F23B8449B58FCD824D446C98F32671A3220C1C358B789EC37BD192BBE8F454',X'482232D24B862AF7AA1D97FBD52D2DFA');
INSERT INTO "events" VALUES(14,1,'{"type":"requested","calls":[{"id":"toolu_lost________________","name":"post","arguments":"{\"to\": \"unnamed lost\"}"}],"origin":"client","run_id":"ff209ef2fe5f078784cee78d","at":1799414217.8021042}',X'60BD92D4A6948C2CEA7EAD36A06B07855A865806F9C40133D60FC14883A3091E',X'43ACDDD938C30E08F3636AD5C5114707');
INSERT INTO "events" VALUES(14,2,'{"type":"call","run_id":"ff209ef2fe5f078784cee78d","at":1799414217.802255,"call_id":"toolu_lost________________","tool":"post","arguments":{"to":"unnamed lost"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"c831d03de17729a64d3b1722d59231b1"}',X'161B6048C964C95117163B0DD5C02B9E55B1DBF4191FDA16F93FA74B8173F16A',X'B7850DEBE07391E59F8BB994EC8FDF4A');
INSERT INTO "events" VALUES(14,3,'{"type":"result","run_id":"ff209ef2fe5f078784cee78d","at":1799414217.8052356,"call_id":"toolu_lost________________","tool":"post","outcome":"unknown","content":"{\"status\":\"error\",\"message\":\"The line went dead. Its outcome is unknown: it may have taken effect.\",\"hint\":\"Do not assume either way, and do not repeat it. Check if you can, or tell the user.\"}","seconds":0.000508}',X'08E867D1D13000B5580801CDE6D7A541872FD57DBA823A361BDD2CA740703386',X'701E7E47A366CFF12A3FB652C9720D87');
INSERT INTO "events" VALUES(14,4,'{"type":"finished","status":"done","run_id":"ff209ef2fe5f078784cee78d","at":1799414217.8060894}',X'CB04F7550B849DB123295AD11CD351BDBAE564644D964CD043E41021988D423F',X'2ADB8575FEE9A01B635918AFEA8926B6');
INSERT INTO "events" VALUES(15,0,'{"type":"started","prompt":"","principal":"bo","roles":[],"source":"client","conversation":"toolbox-e02eb0bdea48ccdb350ea2fc","run_id":"bfdb572e67253fcf7aa31fb3","at":1799414218.3282251}',X'5B668A3F82E27208F86247D21674C9636ED0ADD1F6F418F8B137DC691A6F9C1A',X'00587D037ABE1727C7FC895566449CB9');
INSERT INTO "events" VALUES(15,1,'{"type":"recalled","memory":{"uncertain":{"45f7252ccc6470320489af37eea9eda3":"c831d03de17729a64d3b1722d59231b1"},"workers":{"c831d03de17729a64d3b1722d59231b1":""}},"run_id":"bfdb572e67253fcf7aa31fb3","at":1799414218.3288105}',X'4694ED32FD0153CA8258E2A7CFF3C4EE7995EA2FCE68165D5E83C8F55B649E22',X'28B501ABE1AB6075C57C69AF99580DE2');
INSERT INTO "events" VALUES(15,2,'{"type":"requested","calls":[{"id":"toolu_killed______________","name":"post","arguments":"{\"to\": \"unnamed killed\"}"}],"origin":"client","run_id":"bfdb572e67253fcf7aa31fb3","at":1799414218.3288944}',X'C001DA8E3F73C72D77C3070EC797A0E891D384CBDF9CC2616AAC764A8E66AE4C',X'420E0A1BA2763150B9417B11968E8C49');
INSERT INTO "events" VALUES(15,3,'{"type":"call","run_id":"bfdb572e67253fcf7aa31fb3","at":1799414218.3291135,"call_id":"toolu_killed______________","tool":"post","arguments":{"to":"unnamed killed"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"52ce5528cbbca6e50f5ca0fc24ac8c7a"}',X'96FC3181F425A45E6160C21B72EA2F06B80502F5E5395CE4EAFE357D30A0D4B5',X'83EAA24C2A7EA956BC9227B33FD1D425');
INSERT INTO "events" VALUES(16,0,'{"type":"started","prompt":"","principal":"reader","roles":[],"source":"client","conversation":"toolbox-f734aaea6d3e2eea04700526","run_id":"79dada355e7fa05cb824c5a9","at":1799414218.3585887}',X'880B659C76AA19BEDF583CDB6045D0A44CD23014E7627F5CC28B557EEEE79D51',X'D081BD0A94AC0A4A987141EF8A3F73FC');
INSERT INTO "events" VALUES(16,1,'{"type":"requested","calls":[{"id":"toolu_page________________","name":"read","arguments":"{}"}],"origin":"client","run_id":"79dada355e7fa05cb824c5a9","at":1799414218.3591533}',X'32F2B963A19A4EE2A401A94D93433292A30377C8D1C1C0A53D72DD0CEBF65ABA',X'579E08236F3D2725CE2D4DFF8D9342D9');
INSERT INTO "events" VALUES(16,2,'{"type":"call","run_id":"79dada355e7fa05cb824c5a9","at":1799414218.3592973,"call_id":"toolu_page________________","tool":"read","risk":"low","effect":"allow","rule":"default: low risk runs","key":"0c649b3481499f17bd6ab8efdadd7629"}',X'5FE30900FDAB330EFE69964C1A0934DB848911847540D8EB6ECF7D7D46AC285F',X'459EA12F6DBD63FDA5990DBC006C98E0');
INSERT INTO "events" VALUES(16,3,'{"type":"result","run_id":"79dada355e7fa05cb824c5a9","at":1799414218.3615704,"call_id":"toolu_page________________","tool":"read","outcome":"ok","content":"0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127 128 129 130 131 132 133 134 135 136 137 138 139 140 141 142 143 144 145 146 147 148 149 150 151 152 153 154 155 156 157 158 159 160 161 162 163 164 165 166 167 168 169 170 171 172 173 174 175 176 177 178 179 180 181 182 183 184 185 186 187 188 189 190 191 192 193 194 195 196 197 198 199","untrusted":true,"links":["https://example.com/"],"images":[{"media_type":"image/png","data":"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="}],"seconds":0.002231}',X'4B07EA040BD2815ECB7120BBDCD44F9C0BC50CFF562A24D0F4CAEEAEE328A823',X'FE00F905E35FA830F0256C8E3981AE46');
INSERT INTO "events" VALUES(16,4,'{"type":"finished","status":"done","run_id":"79dada355e7fa05cb824c5a9","at":1799414218.3616278}',X'C065CF070C17F384669C25A20EF84E4780B8DBE9F8F6B21B8F56CBBAADF34D29',X'63F2CAE372638CEFAFF582FEC1D1FDEA');
INSERT INTO "events" VALUES(17,0,'{"type":"started","prompt":"","roles":[],"source":"client","conversation":"mcp-2aae268793d4","run_id":"mcp-2aae268793d4-5d1071de6ddef7bbb45b2b74-714146ea31c7","at":1799414220.5829504}',X'2D52B18440E1A858F49EBBB03AED9C8168D52AEDFD509C9AE7CC60DBDFB3C4CA',X'A2D3481C90990AA0253A5ECA36E4A39D');
INSERT INTO "events" VALUES(17,1,'{"type":"requested","calls":[{"id":"fe0326883635","name":"send","arguments":"{\"to\": \"mcp waiting\", \"amount\": 2.5}"}],"origin":"client","key":"5d1071de6ddef7bbb45b2b74","run_id":"mcp-2aae268793d4-5d1071de6ddef7bbb45b2b74-714146ea31c7","at":1799414220.5833294}',X'A3C402FC8FB818D4AEBE887420DE12D7378C2942E2D3C1D9A287A8C42F8D66F4',X'8C1EA34F5F8C87A09D96B7DE914BD997');
INSERT INTO "events" VALUES(17,2,'{"type":"pending","run_id":"mcp-2aae268793d4-5d1071de6ddef7bbb45b2b74-714146ea31c7","at":1799414220.5836499,"call_id":"fe0326883635","tool":"send","arguments":{"to":"mcp waiting","amount":2.5},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"831c7c3e0d02","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'7FF7AB6471934A61640D1F4C8A0416E9E25364A04E8C4C80A1822E07849667C9',X'7A19F5BAD64696FF8DA9B18F56DC004C');
INSERT INTO "events" VALUES(17,3,'{"type":"finished","status":"paused","run_id":"mcp-2aae268793d4-5d1071de6ddef7bbb45b2b74-714146ea31c7","at":1799414220.5838847}',X'98B5E2BBDBF7C4A284A4E83474F473C5E8300795D9BCBE189533A8D7F856F0DE',X'3AC4ABD033D58897878A3BF962A99395');
INSERT INTO "events" VALUES(18,0,'{"type":"started","prompt":"","roles":[],"source":"client","conversation":"mcp-2aae268793d4","run_id":"mcp-2aae268793d4-b04825b0f3818e0e81a74685-398a6dc144bb","at":1799414220.5873532}',X'94AF9511DEF186430A03338BDDA832D732DF28CB27EEB7B44CC165E853AE154D',X'FF1A595F60FAF62F6D12E3A070D3F81C');
INSERT INTO "events" VALUES(18,1,'{"type":"requested","calls":[{"id":"9817e9b95575","name":"send","arguments":"{\"to\": \"mcp approved\"}"}],"origin":"client","key":"b04825b0f3818e0e81a74685","run_id":"mcp-2aae268793d4-b04825b0f3818e0e81a74685-398a6dc144bb","at":1799414220.5875604}',X'2C3F4BACE80F349D61A763717E9C33F9EA0FB612D78AC4469B2972E1525DBD81',X'6796944BB6A60533BCADFE0A6A4946A0');
INSERT INTO "events" VALUES(18,2,'{"type":"pending","run_id":"mcp-2aae268793d4-b04825b0f3818e0e81a74685-398a6dc144bb","at":1799414220.587735,"call_id":"9817e9b95575","tool":"send","arguments":{"to":"mcp approved","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"fc9070c541e5","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'6332120EEDB0AF66408BB73BC236962C98E737782B2A8AE8C302AE844010BBCB',X'09BB365231CAAD26BC671604A9AB13BF');
INSERT INTO "events" VALUES(18,3,'{"type":"finished","status":"paused","run_id":"mcp-2aae268793d4-b04825b0f3818e0e81a74685-398a6dc144bb","at":1799414220.5878808}',X'F95C05CF5C1144F4C7A580D703CD4B43C1FC8A6DAC89A65786AE0D020BFB3CC3',X'70680164396ED2FA76CB1ABCEBE002B9');
INSERT INTO "events" VALUES(18,4,'{"type":"decision","id":"fc9070c541e5","call_id":"9817e9b95575","tool":"send","verdict":"approve","by":"ana","run_id":"mcp-2aae268793d4-b04825b0f3818e0e81a74685-398a6dc144bb","at":1799414220.8920262}',X'676F8E5709BC45C4402BD8B79B1104E17AFA4B4153EE3F9738856478696DD8CB',X'3D955B865AF0229C2C39FE7EBB42BD33');
INSERT INTO "events" VALUES(19,0,'{"type":"started","prompt":"","roles":[],"source":"client","conversation":"mcp-2aae268793d4","run_id":"mcp-2aae268793d4-f6c5f503f1b4541a6eed7fa0-26b0b480c8b6","at":1799414220.9123852}',X'24D9915E4F02159FF93DF7774A2EC9C6633D4356E334478A6080BB7427D63B6A',X'BDA4E811A7B413228ED4A9D30CCE2CA9');
INSERT INTO "events" VALUES(19,1,'{"type":"requested","calls":[{"id":"df39e0a30c52","name":"post","arguments":"{\"to\": \"mcp lost\"}"}],"origin":"client","key":"f6c5f503f1b4541a6eed7fa0","run_id":"mcp-2aae268793d4-f6c5f503f1b4541a6eed7fa0-26b0b480c8b6","at":1799414220.9128263}',X'7EF95A7C4600815A635A2F6733E16AC3301EDB72393EF80EF2D423B3EDDA9D72',X'C9BE42D737632A321461A4041219EC76');
INSERT INTO "events" VALUES(19,2,'{"type":"call","run_id":"mcp-2aae268793d4-f6c5f503f1b4541a6eed7fa0-26b0b480c8b6","at":1799414220.9129837,"call_id":"df39e0a30c52","tool":"post","arguments":{"to":"mcp lost"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"21d87c8338a820f101e42c46f1a63789"}',X'C458747DEBC089F5F5F2F935341C44EC1839D14C3498227AFA1DEB20B9780BC1',X'9447BA6997F46764713F0928A558B7AD');
INSERT INTO "events" VALUES(19,3,'{"type":"result","run_id":"mcp-2aae268793d4-f6c5f503f1b4541a6eed7fa0-26b0b480c8b6","at":1799414220.9172223,"call_id":"df39e0a30c52","tool":"post","outcome":"unknown","content":"{\"status\":\"error\",\"message\":\"The line went dead. Its outcome is unknown: it may have taken effect.\",\"hint\":\"Do not assume either way, and do not repeat it. Check if you can, or tell the user.\"}","seconds":0.000862}',X'94685E57E22B9C5EFB5AA958320FBCF5AD8C8534273674A72462125082F4B2C2',X'95C9A306161F878A46F6DBC492E4B041');
INSERT INTO "events" VALUES(19,4,'{"type":"finished","status":"done","run_id":"mcp-2aae268793d4-f6c5f503f1b4541a6eed7fa0-26b0b480c8b6","at":1799414220.9181492}',X'C4C7E60A3D63499E9D0B580058F8EB35E46CA817187B7D1C404779E28B217F67',X'A4B2F3C2AAC1A5C92281EAAF9848A480');
INSERT INTO "events" VALUES(20,0,'{"type":"started","prompt":"","roles":[],"source":"client","conversation":"mcp-2aae268793d4","run_id":"mcp-2aae268793d4-285a9d30d8a4f3c2608ed65b-dc41a7751d96","at":1799414220.922291}',X'ECD96A191F6A382CFFAAEED1F6EA108F2DED41B6EEC587F027EF1CDEC0BA508E',X'482680CA728D6EB948BB02254FBA41DA');
INSERT INTO "events" VALUES(20,1,'{"type":"recalled","memory":{"uncertain":{"5a74ea5d731aee826a61e273de433ec2":"21d87c8338a820f101e42c46f1a63789"},"workers":{"21d87c8338a820f101e42c46f1a63789":""}},"run_id":"mcp-2aae268793d4-285a9d30d8a4f3c2608ed65b-dc41a7751d96","at":1799414220.9224882}',X'F289962ABE8845068DD45840E05523E02157D98AA149C222EBD751675D6A9AB3',X'3DBCD7EDA031A78187DA3FBA04D63244');
INSERT INTO "events" VALUES(20,2,'{"type":"requested","calls":[{"id":"806e18244129","name":"post","arguments":"{\"to\": \"mcp killed\"}"}],"origin":"client","key":"285a9d30d8a4f3c2608ed65b","run_id":"mcp-2aae268793d4-285a9d30d8a4f3c2608ed65b-dc41a7751d96","at":1799414220.9225297}',X'6848059C6E1BA11FB8EA991A02967ACAA12C2697BE61E5D647931D14E87BD115',X'6B8BE06A44F8C259E58E7A6338859A7A');
INSERT INTO "events" VALUES(20,3,'{"type":"call","run_id":"mcp-2aae268793d4-285a9d30d8a4f3c2608ed65b-dc41a7751d96","at":1799414220.9226785,"call_id":"806e18244129","tool":"post","arguments":{"to":"mcp killed"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"d4cc01ad449e0413b6229a1854d59b23"}',X'556AA572B5CABB281C3F55B044FE8651D6A81EBA2855C69DB4E72D0D26E7BD2F',X'A59FE251AE6E8A70A09F60AB0B9E4507');
CREATE TABLE journal (format INTEGER NOT NULL, runs INTEGER NOT NULL);
INSERT INTO "journal" VALUES(2,20);
CREATE TABLE labels (label BLOB NOT NULL, run INTEGER NOT NULL, PRIMARY KEY (label, run)) WITHOUT ROWID;
INSERT INTO "labels" VALUES(X'45C5E84F7B93BC5AAB196E092A46F7D9',2);
INSERT INTO "labels" VALUES(X'D84D2EBB88A7A272775A6B512C23D622',6);
CREATE TABLE notes (
    conversation TEXT NOT NULL, topic TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, run INTEGER,
    PRIMARY KEY (conversation, topic, name)
);
INSERT INTO "notes" VALUES('toolbox-e02eb0bdea48ccdb350ea2fc','doubt post','45f7252ccc6470320489af37eea9eda3 c831d03de17729a64d3b1722d59231b1','',NULL);
INSERT INTO "notes" VALUES('toolbox-e02eb0bdea48ccdb350ea2fc','doubt post','cd8731276e299a2166fa7f73b15440f1 52ce5528cbbca6e50f5ca0fc24ac8c7a','',NULL);
INSERT INTO "notes" VALUES('toolbox-f734aaea6d3e2eea04700526','taint','','read',NULL);
INSERT INTO "notes" VALUES('mcp-2aae268793d4','open 5d1071de6ddef7bbb45b2b74','','mcp-2aae268793d4-5d1071de6ddef7bbb45b2b74-714146ea31c7',17);
INSERT INTO "notes" VALUES('mcp-2aae268793d4','open b04825b0f3818e0e81a74685','','mcp-2aae268793d4-b04825b0f3818e0e81a74685-398a6dc144bb',18);
INSERT INTO "notes" VALUES('mcp-2aae268793d4','doubt post','5a74ea5d731aee826a61e273de433ec2 21d87c8338a820f101e42c46f1a63789','',NULL);
INSERT INTO "notes" VALUES('mcp-2aae268793d4','open 285a9d30d8a4f3c2608ed65b','','mcp-2aae268793d4-285a9d30d8a4f3c2608ed65b-dc41a7751d96',20);
INSERT INTO "notes" VALUES('mcp-2aae268793d4','doubt post','370eae95984130b862f4842d429c168a d4cc01ad449e0413b6229a1854d59b23','',NULL);
CREATE TABLE questions (
    id TEXT PRIMARY KEY, run INTEGER NOT NULL, position INTEGER NOT NULL, call_id TEXT NOT NULL,
    waiting BOOLEAN NOT NULL
);
INSERT INTO "questions" VALUES('4e4ece4edaf0',2,7,'call_3',0);
INSERT INTO "questions" VALUES('d538f80724b8',4,2,'call_5',0);
INSERT INTO "questions" VALUES('4782bb932f3f',7,15,'call_9',1);
INSERT INTO "questions" VALUES('75de88a96546',8,3,'call_11',1);
INSERT INTO "questions" VALUES('bb4e8c4dee6d',9,2,'call_12',0);
INSERT INTO "questions" VALUES('48dd07461d9b',10,2,'call_13',0);
INSERT INTO "questions" VALUES('d8058b4e43d1',11,2,'call_14',0);
INSERT INTO "questions" VALUES('831c7c3e0d02',17,2,'fe0326883635',1);
INSERT INTO "questions" VALUES('fc9070c541e5',18,2,'9817e9b95575',0);
CREATE TABLE rests_on (earlier INTEGER NOT NULL, run INTEGER NOT NULL, PRIMARY KEY (earlier, run));
INSERT INTO "rests_on" VALUES(5,6);
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, status TEXT NOT NULL, length INTEGER NOT NULL,
    keyed BOOLEAN NOT NULL, seal BLOB NOT NULL, started REAL NOT NULL, updated REAL NOT NULL,
    principal TEXT, prompt TEXT NOT NULL
, due REAL, conversation TEXT);
INSERT INTO "runs" VALUES(1,'pruned','pruned',0,0,X'E3C36CDAA105B33B4310AA7AE99CCADBD0FEE53188B332FA4DF8C291CEC36B5A',1799414214.6466277,1799414214.6511197,NULL,'',NULL,NULL);
INSERT INTO "runs" VALUES(2,'done','done',17,0,X'DE81FEAB9AA985DA301284F0BF20085AE555EDD967B67C72846BBB5D97984C55',1799414215.1771405,1799414215.2114153,'clerk','Kirim laporan',NULL,NULL);
INSERT INTO "runs" VALUES(3,'failed','failed',5,0,X'6B199CCD3E2B944FC1B4F897898C15DB4054B5ECF3B03E8F6B592AAE13F25B8B',1799414215.2148273,1799414215.2214527,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(4,'cancelled','cancelled',8,0,X'65611E0D7BEB1364270ABFE85C45789BFF5379D72C38DDAA03DBF1FC3F0AF57D',1799414215.2260823,1799414215.2365031,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(5,'long','done',6,0,X'6E91D7CBEA39E2EB2FD5A47BE688906183A8B4D0900BF6482EF9F2E5A282CE4F',1799414215.3003247,1799414215.3076496,NULL,'Look.',NULL,NULL);
INSERT INTO "runs" VALUES(6,'after','done',3,0,X'73E30526C8928F6E9AA88D3C474BF497D97FC6E028FF56E432213F092F8EC41D',1799414215.3174958,1799414215.3186615,NULL,'And?',NULL,NULL);
INSERT INTO "runs" VALUES(7,'compacted','paused',17,0,X'A2B23764A0182F55FA51C8B4DCE6DA3C583EB5F008498D1F8006A206DC26ABFB',1799414215.3251069,1799414215.3393254,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(8,'paused','paused',6,0,X'CB15663BAA5C9D0FF8D346D979F1C5B12E8AB27950420631A0567B9AA5B3AD03',1799414215.3444703,1799414215.3515697,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(9,'approved','ready',5,0,X'881A48162A30E1D405A6BCEECC0C0495939B5FAD6FD67EC157F972E69D248E7F',1799414215.3562973,1799414215.9865542,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(10,'denied','ready',5,0,X'DE34E2AE9BF1B91A64DC746E1CAFADDE1E34944F9C16388AF09A44F6E0E31800',1799414216.0027597,1799414216.6231828,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(11,'killed','running',7,0,X'71CE80882E2A3698E5F36AA2E6ADCF16C493CDF4180933ADFA948DE33D08491E',1799414216.6631596,1799414217.2160385,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(12,'named','running',13,0,X'62098300778726B8A6D01E5E75154258D67A33C9C165974594FDBF6C53E6D4EC',1799414217.2560298,1799414217.7624681,NULL,'',NULL,NULL);
INSERT INTO "runs" VALUES(13,'064dc6bb9b01ea591b050eeb','done',5,0,X'660DD43EC2B89C506F8D85DC90D6A7977D861421FAFE00313DD3204679E5C38F',1799414217.7923992,1799414217.7979662,'bo','',NULL,'toolbox-e02eb0bdea48ccdb350ea2fc');
INSERT INTO "runs" VALUES(14,'ff209ef2fe5f078784cee78d','done',5,0,X'1C4CA628CFFEF9A763925891E859BB609AE41624C936F31D9C12E0BBFCEEEE1B',1799414217.8012426,1799414217.8060894,'bo','',NULL,'toolbox-e02eb0bdea48ccdb350ea2fc');
INSERT INTO "runs" VALUES(15,'bfdb572e67253fcf7aa31fb3','running',4,0,X'417A231ADB228815431DD6E47B3A75AD32AFF014C589B9A105654CC9A5992222',1799414218.3282251,1799414218.3291135,'bo','',NULL,'toolbox-e02eb0bdea48ccdb350ea2fc');
INSERT INTO "runs" VALUES(16,'79dada355e7fa05cb824c5a9','done',5,0,X'5F56824DF616798E88ECD70692D529BA3DD11AD177704219BCF46820E90D3C6D',1799414218.3585887,1799414218.3616278,'reader','',NULL,'toolbox-f734aaea6d3e2eea04700526');
INSERT INTO "runs" VALUES(17,'mcp-2aae268793d4-5d1071de6ddef7bbb45b2b74-714146ea31c7','paused',4,0,X'1E8952DA93BC7E916BEFA62E934FA28B404DD5F83C6852BC2BB64B6988600701',1799414220.5829504,1799414220.5838847,NULL,'',NULL,'mcp-2aae268793d4');
INSERT INTO "runs" VALUES(18,'mcp-2aae268793d4-b04825b0f3818e0e81a74685-398a6dc144bb','ready',5,0,X'22F361F2675EE466C07B02E536873C92F04C592B76DA9C11D3511CC04C1C2B35',1799414220.5873532,1799414220.8920262,NULL,'',NULL,'mcp-2aae268793d4');
INSERT INTO "runs" VALUES(19,'mcp-2aae268793d4-f6c5f503f1b4541a6eed7fa0-26b0b480c8b6','done',5,0,X'571A67EFCA1DAF640EB36FCCDDCA1F9C4BA0BE2B4567FAFC8587D2E3D437B830',1799414220.9123852,1799414220.9181492,NULL,'',NULL,'mcp-2aae268793d4');
INSERT INTO "runs" VALUES(20,'mcp-2aae268793d4-285a9d30d8a4f3c2608ed65b-dc41a7751d96','running',4,0,X'450AC3B751A15E9583769695B53B6A4DBB22F844AF2B2F570806121988045D0F',1799414220.922291,1799414220.9226785,NULL,'',NULL,'mcp-2aae268793d4');
CREATE TABLE search (
    run INTEGER NOT NULL, reach INTEGER NOT NULL, tools TEXT NOT NULL, text TEXT NOT NULL,
    PRIMARY KEY (run, reach)
);
INSERT INTO "search" VALUES(2,9,'
consult
nope
send
','kirim laporan 
to 
done');
INSERT INTO "search" VALUES(2,10,'
send
','to 
done 
amount 
2.5');
INSERT INTO "search" VALUES(2,17,'
send
','');
INSERT INTO "search" VALUES(3,5,'
post
','go. 
to 
failed');
INSERT INTO "search" VALUES(4,4,'
send
','go. 
to 
cancelled');
INSERT INTO "search" VALUES(4,8,'
send
','');
INSERT INTO "search" VALUES(5,6,'
read
','look.');
INSERT INTO "search" VALUES(6,3,'','and?');
INSERT INTO "search" VALUES(7,17,'
post
send
','go. 
to 
a 
b 
c 
compacted');
INSERT INTO "search" VALUES(8,6,'
post
send
','go. 
to 
sibling 
paused');
INSERT INTO "search" VALUES(9,4,'
send
','go. 
to 
approved');
INSERT INTO "search" VALUES(9,5,'
send
','');
INSERT INTO "search" VALUES(10,4,'
send
','go. 
to 
denied');
INSERT INTO "search" VALUES(10,5,'
send
','');
INSERT INTO "search" VALUES(11,4,'
send
','go. 
to 
killed');
INSERT INTO "search" VALUES(11,5,'
send
','');
INSERT INTO "search" VALUES(12,5,'
post
','
to 
named');
INSERT INTO "search" VALUES(12,10,'
post
','to 
named lost');
INSERT INTO "search" VALUES(13,5,'
post
','
to 
unnamed');
INSERT INTO "search" VALUES(14,5,'
post
','
to 
unnamed lost');
INSERT INTO "search" VALUES(16,5,'
read
','');
INSERT INTO "search" VALUES(17,4,'
send
','
to 
mcp waiting 
amount 
2.5');
INSERT INTO "search" VALUES(18,4,'
send
','
to 
mcp approved');
INSERT INTO "search" VALUES(18,5,'
send
','');
INSERT INTO "search" VALUES(19,5,'
post
','
to 
mcp lost');
CREATE TABLE starts (bucket TEXT NOT NULL, expires REAL NOT NULL);
INSERT INTO "starts" VALUES('b8bc0b84ff0cebd66b7f7403a2bb2edc',7846809415.1845083);
CREATE TABLE totals (bucket TEXT PRIMARY KEY, amount TEXT NOT NULL) WITHOUT ROWID
;
CREATE TABLE wholes (
    run INTEGER NOT NULL, call_id TEXT NOT NULL, part INTEGER NOT NULL, size INTEGER NOT NULL,
    salt BLOB NOT NULL, hash BLOB NOT NULL, body BLOB NOT NULL, PRIMARY KEY (run, call_id, part)
);
INSERT INTO "wholes" VALUES(5,'page',0,689,X'4988AFC79AE4767755B35743C671DA18',X'AC505E68C370CAC08C267F3D509F57FF6EA774C964F97807C2326A973C8690B9',X'3020312032203320342035203620372038203920313020313120313220313320313420313520313620313720313820313920323020323120323220323320323420323520323620323720323820323920333020333120333220333320333420333520333620333720333820333920343020343120343220343320343420343520343620343720343820343920353020353120353220353320353420353520353620353720353820353920363020363120363220363320363420363520363620363720363820363920373020373120373220373320373420373520373620373720373820373920383020383120383220383320383420383520383620383720383820383920393020393120393220393320393420393520393620393720393820393920313030203130312031303220313033203130342031303520313036203130372031303820313039203131302031313120313132203131332031313420313135203131362031313720313138203131392031323020313231203132322031323320313234203132352031323620313237203132382031323920313330203133312031333220313333203133342031333520313336203133372031333820313339203134302031343120313432203134332031343420313435203134362031343720313438203134392031353020313531203135322031353320313534203135352031353620313537203135382031353920313630203136312031363220313633203136342031363520313636203136372031363820313639203137302031373120313732203137332031373420313735203137362031373720313738203137392031383020313831203138322031383320313834203138352031383620313837203138382031383920313930203139312031393220313933203139342031393520313936203139372031393820313939');
CREATE INDEX questions_waiting ON questions (run, position) WHERE waiting;
CREATE INDEX starts_by_bucket ON starts (bucket, expires);
CREATE INDEX runs_unfinished ON runs (number) WHERE status IN ('submitted', 'running', 'ready');
CREATE INDEX runs_halted ON runs (status, number) WHERE status IN ('paused', 'failed', 'cancelled');
CREATE INDEX runs_by_principal ON runs (principal, number) WHERE principal IS NOT NULL;
CREATE INDEX runs_due ON runs (due) WHERE due IS NOT NULL;
CREATE INDEX runs_by_conversation ON runs (conversation, number) WHERE conversation IS NOT NULL;
CREATE INDEX labels_by_run ON labels (run);
CREATE INDEX notes_by_run ON notes (run) WHERE run IS NOT NULL;
CREATE INDEX amounts_by_bucket ON amounts (bucket, expires);
CREATE INDEX amounts_by_holder ON amounts (holder);
COMMIT;
