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
INSERT INTO "events" VALUES(2,0,'{"type":"started","prompt":"Kirim laporan","model":"scripted","instructions":"Be brief.","principal":"clerk","roles":["sales"],"tool_choice":"auto","labels":{"team":"sales"},"can_change":true,"run_id":"done","at":1799414221.14989}',X'13A89CD5C30A3F26BF5275C42A1105F46EA97BDEB4E4D98736A811F713F9F685',X'C63E560C017BA39B808C9C94DCD0744E');
INSERT INTO "events" VALUES(2,1,'{"type":"reply","message":{"role":"assistant","text":"So.","calls":[{"id":"call_15","name":"consult","arguments":"{}"},{"id":"call_16","name":"nope","arguments":"{}"}],"origin":"scripted","native":{"thought":"Hmm."}},"usage":{"input_tokens":6,"output_tokens":5},"seconds":0.000028,"model":"scripted","run_id":"done","at":1799414221.152415}',X'27D36025FBF23C240A55ED886BE793391DDFD639D9A2B883C521E99E3559BA5F',X'A1897DFCE64A72FC16E845225C6D5AEE');
INSERT INTO "events" VALUES(2,2,'{"type":"call","run_id":"done","at":1799414221.1526508,"call_id":"call_15","tool":"consult","risk":"low","effect":"allow","rule":"default: low risk runs","key":"04c342b89e0704505f5df710bd696af7","reserved":true}',X'9E6C8182D1029084AC5B83B6589D3A22ECBC9DC8D625266D9BE55A76E492553B',X'DEFE4C474AE82A194A0D1D593EFF3901');
INSERT INTO "events" VALUES(2,3,'{"type":"result","run_id":"done","at":1799414221.1528244,"call_id":"call_16","tool":"nope","outcome":"invalid","content":"{\"status\":\"error\",\"message\":\"There is no tool named ''nope''.\",\"hint\":\"The tools: send, post, consult, read.\"}"}',X'CAD0043CEF896456ABD26626206CFBEE24DA3B540755920C7A88D0C69BF8C71A',X'84B7A80B8B408E4379D3AECBC0CD2382');
INSERT INTO "events" VALUES(2,4,'{"type":"consulted","usage":{"input_tokens":2,"output_tokens":2},"seconds":0.000025,"model":"scripted","run_id":"done","at":1799414221.1569955}',X'2FC3333CF24B805CE4B9F1D76E4C944B0FF0C3BCD8DCC29D5007FF6AC24D8740',X'849D7D07BEBABDC73D01155B4C31ABD5');
INSERT INTO "events" VALUES(2,5,'{"type":"result","run_id":"done","at":1799414221.1570714,"call_id":"call_15","tool":"consult","outcome":"ok","content":"Aside.","seconds":0.000138}',X'982BD9BC11B8950E82AE904D13E3CFC1AF4940C033F55753C6924ABFD05CF003',X'1A9E4049D7A95F1BA3128813D155C013');
INSERT INTO "events" VALUES(2,6,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_17","name":"send","arguments":"{\"to\": \"done\"}"}]},"usage":{"input_tokens":39,"output_tokens":5},"seconds":0.00002,"model":"scripted","run_id":"done","at":1799414221.1571884}',X'0DE544710C6C675D3F9BEF430562B5680EA5BBC2C041EE42023B77A59EC6FE35',X'FFE85E3F7D3654A9B26A0A7778B06384');
INSERT INTO "events" VALUES(2,7,'{"type":"pending","run_id":"done","at":1799414221.1573017,"call_id":"call_17","tool":"send","arguments":{"to":"done","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"d71494e6ea4a","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'258882478C9CD8999B26A3B09D0BC697AA98DDC49B92E901A4B16EB15B7FEE03',X'5177394E76DBE3E7003106421E627689');
INSERT INTO "events" VALUES(2,8,'{"type":"finished","status":"paused","run_id":"done","at":1799414221.157407}',X'996F4FC2D8B85C18F088B95752D6D812E23246D1320ED5395E2C76877D950277',X'DD039E78C0A917F4F9C312DED59FAAAE');
INSERT INTO "events" VALUES(2,9,'{"type":"decision","id":"d71494e6ea4a","call_id":"call_17","tool":"send","verdict":"approve","by":"ana","edit":{"to":"done","amount":2.5},"written":"{\"to\":\"done\",\"amount\":2.5}","run_id":"done","at":1799414221.1609988}',X'244EE0649A6C5BF0ADD245755B6E3FED1A7F2F13D4E3108FDADDC9CCE7359862',X'2749EF3984F3C3F83A4354D3C400DE40');
INSERT INTO "events" VALUES(2,10,'{"type":"resumed","by":"ana","model":"scripted","asked":{"d71494e6ea4a":"approve"},"run_id":"done","at":1799414221.161941}',X'7A44223729074468606C9E250C8F435D5BA3602E0CEFAF9B2AA38238180ED95A',X'E77B224559E44A5A3D3D46F8E8E0B04E');
INSERT INTO "events" VALUES(2,11,'{"type":"call","run_id":"done","at":1799414221.1632838,"call_id":"call_17","tool":"send","arguments":{"to":"done","amount":2.5},"risk":"high","effect":"ask","rule":"default: high risk asks","approval":"d71494e6ea4a","key":"a1c8a6d333e0e996236d938d43c723e4"}',X'F16E2225ABE26F9068690DFF37E589D10479175F961A2FFBE2E951BBD0EF9500',X'12990F6B2134047822352B0AC851AD84');
INSERT INTO "events" VALUES(2,12,'{"type":"result","run_id":"done","at":1799414221.1669002,"call_id":"call_17","tool":"send","outcome":"ok","content":"{\"note\":\"A reviewer changed the arguments.\",\"arguments\":{\"to\":\"done\",\"amount\":2.5},\"result\":\"did done\"}","seconds":0.000217}',X'DADB50332829FA79A3007D83A61861F9B23C0F06F7107BEB8E398443670C7A46',X'F93A4271B903094B40494730AD20C3AB');
INSERT INTO "events" VALUES(2,13,'{"type":"reply","message":{"role":"assistant"},"usage":{"input_tokens":69,"output_tokens":1},"seconds":0.000032,"model":"scripted","run_id":"done","at":1799414221.167329}',X'E20DFA2A6D6F8241A9EC1B7A28922B73F7E3189DC9EDBBEEB675EF6F55CA125D',X'E58D5FE2E89FA604C253B9E7B9F3A01F');
INSERT INTO "events" VALUES(2,14,'{"type":"notice","text":"The reply was empty. An answer is needed.","run_id":"done","at":1799414221.1673636}',X'61B298633A49BF2CC541766BAC9ED1476912CE18517E4171DA24FB8BE0B32822',X'E694CA7026FA960532071B734A68C0C9');
INSERT INTO "events" VALUES(2,15,'{"type":"reply","message":{"role":"assistant","text":"Selesai ✓"},"usage":{"input_tokens":80,"output_tokens":3},"seconds":0.000019,"model":"scripted","run_id":"done","at":1799414221.1674101}',X'9A26222C7B7DA0EAA21A224A5B22C258E2B317423FF15C510188698B0DD28A44',X'D989D815314D778FB170A721CB3C0B00');
INSERT INTO "events" VALUES(2,16,'{"type":"finished","status":"done","output":"Selesai ✓","run_id":"done","at":1799414221.1674283}',X'1412ED1AF5EF01757A2AC66F0A1583DD772BF75D32B5B825EE003A295DF1ABDA',X'142FB782DD7D4E83D3B22A75C3A0C936');
INSERT INTO "events" VALUES(3,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"failed","at":1799414221.1720798}',X'8C25FE68F957A8CC0DBF0FF6BAE334347628A7A0A2B65B00BA620CAFA7A31021',X'34218607D63F260651B760EE55CE2FA3');
INSERT INTO "events" VALUES(3,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_18","name":"post","arguments":"{\"to\": \"failed\"}"}]},"usage":{"input_tokens":1,"output_tokens":6},"seconds":0.000021,"model":"scripted","run_id":"failed","at":1799414221.1726174}',X'57342CC0F4DDB34468BADE657A7CCDA38B853A36387F4EFBCC073B400FBC0038',X'76D3A4152B24645AC7BFE610DFB5E4A0');
INSERT INTO "events" VALUES(3,2,'{"type":"call","run_id":"failed","at":1799414221.1727448,"call_id":"call_18","tool":"post","arguments":{"to":"failed"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"e1da68b1fade69aac1c1ea081ef654de"}',X'75474C17FAB7F90A282509A0EB5AFE8B6DCD13D0154339245F668001F846FCBD',X'CB5A650DE39393AD598F08F84DA6CB39');
INSERT INTO "events" VALUES(3,3,'{"type":"result","run_id":"failed","at":1799414221.1790357,"call_id":"call_18","tool":"post","outcome":"ok","content":"did failed","seconds":0.000242}',X'0B9BB90EF669D061BDDF56AC803A38C04ED53B6106A844D1FF6E7A01788B4E8E',X'D20DD425BBEE83B95D5169684D071416');
INSERT INTO "events" VALUES(3,4,'{"type":"finished","status":"failed","error":"It broke.","run_id":"failed","at":1799414221.1794314}',X'BDA3DDE34B4C0FFF62729FC7612E1A365BE249FE1397EEB095CC900C7193509D',X'B189852BF97AADDF22E79242B0A26CEF');
INSERT INTO "events" VALUES(4,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"cancelled","at":1799414221.183026}',X'57F0E528FCE4ECD5097E2ABF1713A93DFB277EACEE37E0421BF1F84CD10435B7',X'1ADB4F93F6C94770BE1E71052BCDA1F9');
INSERT INTO "events" VALUES(4,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_19","name":"send","arguments":"{\"to\": \"cancelled\"}"}]},"usage":{"input_tokens":1,"output_tokens":6},"seconds":0.000024,"model":"scripted","run_id":"cancelled","at":1799414221.1844585}',X'1631999DA62015ECB197C05EE4E83D596E81065792C3C4CDF68A6AA68AAFEDF4',X'763072996F918F05A4EC688396870DF7');
INSERT INTO "events" VALUES(4,2,'{"type":"pending","run_id":"cancelled","at":1799414221.1846027,"call_id":"call_19","tool":"send","arguments":{"to":"cancelled","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"40886faf8a08","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'3B0EA3257E2C9877192F2279586B04BF2846A43E3141A60AA74A1051911808B9',X'CD7B8A44D76BFD123319EE5C736B4DD5');
INSERT INTO "events" VALUES(4,3,'{"type":"finished","status":"paused","run_id":"cancelled","at":1799414221.1847425}',X'0E38AB10FEF21ED3D0E44C55358B6DFF2DF5A5D7ED5CEB5EB10783B3A0E6FFC8',X'A86030B8ADCAC895B69630EEB548E542');
INSERT INTO "events" VALUES(4,4,'{"type":"steered","action":"cancel","by":"ana","run_id":"cancelled","at":1799414221.191862}',X'A630FEBCD2A09E1083E3C8B1690A5A45FFEAC2B0D0F269D9E8C0141E6D35DB17',X'AA8A428FADC8B22D6D015414D4580462');
INSERT INTO "events" VALUES(4,5,'{"type":"resumed","run_id":"cancelled","at":1799414221.193262}',X'27C89AB5CFFD7E6CC76E1DF6DD69A5EA58F80CBABC80A6EB621BCB7D87AF3DBC',X'2F5A65A0E38499279666A2D93E1D3B17');
INSERT INTO "events" VALUES(4,6,'{"type":"result","run_id":"cancelled","at":1799414221.1932905,"call_id":"call_19","tool":"send","outcome":"interrupted","content":"{\"status\":\"error\",\"message\":\"The run was interrupted before this call had a result.\",\"hint\":\"\"}"}',X'259FEC09880921E697E2231A121F18575F65E6CA950AFBCC21CD6A60AB4C3033',X'BA542CB616788317A535A3BCE1C60BC5');
INSERT INTO "events" VALUES(4,7,'{"type":"finished","status":"cancelled","by":"ana","run_id":"cancelled","at":1799414221.1933184}',X'9E876DD138EF07669FAF81187A8C665FF9FA727B12AF9BF982C10DA7A2197DA6',X'2C6B2C09CF9DAE68B4B33A50ED800E1B');
INSERT INTO "events" VALUES(5,0,'{"type":"started","prompt":"Look.","model":"scripted","roles":[],"tool_choice":"auto","images":[{"media_type":"image/png","data":"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="}],"can_change":true,"run_id":"long","at":1799414221.1952903}',X'3FBF7349791A263A2400D60423B10EE55F7EAB8DAC4156587D2DCCA83786470A',X'0D65D9D2B92930744970F90A999C6E6A');
INSERT INTO "events" VALUES(5,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"page","name":"read","arguments":"{}"}]},"usage":{"input_tokens":2,"output_tokens":2},"seconds":0.000024,"model":"scripted","run_id":"long","at":1799414221.1957939}',X'99C3D111E324CDEF8495F5E04A0435160E117A670AF983C88E5613A5051333F0',X'3522CA4B094DF3BBCE3301AA0071C546');
INSERT INTO "events" VALUES(5,2,'{"type":"call","run_id":"long","at":1799414221.1958961,"call_id":"page","tool":"read","risk":"low","effect":"allow","rule":"default: low risk runs","key":"55a81ee80b9b183568472f019e7d5fca"}',X'F1C21597751CC99F88B3F741DAEB6BE721818F91651F8A4F7CB14F82A65558A5',X'866AADE15CF24B19F2C7B76876CF5912');
INSERT INTO "events" VALUES(5,3,'{"type":"result","run_id":"long","at":1799414221.1962297,"call_id":"page","tool":"read","outcome":"ok","content":"0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 \n\n[This result is shortened: it stops at character 200 of 689. For the next part, call read_result with id ''page'' and offset 200.]","size":689,"digest":"10708993c6b3cc584881e6df5bfaeab0","untrusted":true,"links":["https://example.com/"],"images":[{"media_type":"image/png","data":"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="}],"seconds":0.000308}',X'1EAC70EF338C01B1546802ED234BA810E32C5A6DC7D902655AA896D4519AD613',X'5AF0ED0B76DEA4EAA0C62B95FFE1A034');
INSERT INTO "events" VALUES(5,4,'{"type":"reply","message":{"role":"assistant","text":"Read."},"usage":{"input_tokens":86,"output_tokens":2},"seconds":0.000021,"model":"scripted","run_id":"long","at":1799414221.1966505}',X'15BA9D2E512D2B3CD709A91B2164AE0A667E617AD0DB5A4E8D53BD772238EFB6',X'D438E001CBE2177D98BC315B4F83CD5A');
INSERT INTO "events" VALUES(5,5,'{"type":"finished","status":"done","output":"Read.","run_id":"long","at":1799414221.1966743}',X'E5172FA67A9F822098A2B0ACB3473F9EEBABAAB165DA9007982E88FBC9070201',X'757C953CFB6649E6743291086FBE977D');
INSERT INTO "events" VALUES(6,0,'{"type":"started","prompt":"And?","model":"scripted","roles":[],"tool_choice":"auto","after":"long","rests_on":6,"can_change":true,"run_id":"after","at":1799414221.2035353}',X'B63089A0C344587BFEDE34DCB51CB2491BDC842362A6311ABB91E04E35B32176',X'004E96C4BC53FFE734BD5226801D8966');
INSERT INTO "events" VALUES(6,1,'{"type":"reply","message":{"role":"assistant","text":"Still here."},"usage":{"input_tokens":88,"output_tokens":3},"seconds":0.000038,"model":"scripted","run_id":"after","at":1799414221.208152}',X'ABDD3F2089C8AA9BC4984DBF4A41E68D0D715ABFC532935C8956820951E8F096',X'A64AA201D887D3628E440CFF24699E17');
INSERT INTO "events" VALUES(6,2,'{"type":"finished","status":"done","output":"Still here.","run_id":"after","at":1799414221.2081888}',X'C92F9CD5EB0A63A4E29860201107430FD1DA3B8E62C980525D08634F9F696BBF',X'697C24C4FCEF9C130F45D72167536A53');
INSERT INTO "events" VALUES(7,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"compacted","at":1799414221.2178729}',X'8D41FB88351237AF3D821F5F087FEBE53F027E01CC8E074C7DC3D7F6EC25D8DD',X'ECC88C0194136E3B3AD8045D7E9F94ED');
INSERT INTO "events" VALUES(7,1,'{"type":"reply","message":{"role":"assistant","text":"So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. ","calls":[{"id":"call_20","name":"post","arguments":"{\"to\": \"a\"}"}]},"usage":{"input_tokens":1,"output_tokens":154},"seconds":0.000041,"model":"scripted","run_id":"compacted","at":1799414221.218754}',X'C752CDC48A1C1F36995409765F808B4AA9069D9D38E14FBAC34349B86B4F08C3',X'FDA53532B5A27BF7895C4626B75D3DC7');
INSERT INTO "events" VALUES(7,2,'{"type":"call","run_id":"compacted","at":1799414221.2188668,"call_id":"call_20","tool":"post","arguments":{"to":"a"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"43186d850e21baf3f574cf2372429c65"}',X'B0BFF513060D026A54AD4A55C790C9AF078674D2B2BB7E2E5D91390FFBD4CC18',X'4A9837BAB0C31A57C2573A8C76A16B33');
INSERT INTO "events" VALUES(7,3,'{"type":"result","run_id":"compacted","at":1799414221.2243998,"call_id":"call_20","tool":"post","outcome":"ok","content":"did a","seconds":0.000202}',X'05CE5E66F74ACC4D5F78081BE2F0AB489C1D93783F2B219FC3646416B67427C1',X'6A3433C627ADE8C1BEEC9D04C9072F24');
INSERT INTO "events" VALUES(7,4,'{"type":"reply","message":{"role":"assistant","text":"So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. ","calls":[{"id":"call_21","name":"post","arguments":"{\"to\": \"b\"}"}]},"usage":{"input_tokens":156,"output_tokens":154},"seconds":0.000028,"model":"scripted","run_id":"compacted","at":1799414221.2252176}',X'85F53238F37D580AA4C52E76AF8376E1C7B2FAAD953FED11F523949E667F4E46',X'1DCB438B3890AE29122B965B485340C2');
INSERT INTO "events" VALUES(7,5,'{"type":"call","run_id":"compacted","at":1799414221.2253306,"call_id":"call_21","tool":"post","arguments":{"to":"b"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"3f0eb547eedd06b4fd5b25a7f4167981"}',X'248D11584251465ECF872B45D769B6FA3668A27F3CFB0C9703AFF1A4E1B286F0',X'BF754DC19FE0796A119FF3284D65B88C');
INSERT INTO "events" VALUES(7,6,'{"type":"result","run_id":"compacted","at":1799414221.2273717,"call_id":"call_21","tool":"post","outcome":"ok","content":"did b","seconds":0.000188}',X'C8B99AD21E9C895A26850307912F0C0F6871DADF886E39616582226347EBCAC5',X'4AE1A1EECA2CD98843F3E7D8BCD6E389');
INSERT INTO "events" VALUES(7,7,'{"type":"reply","message":{"role":"assistant","text":"So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. So. ","calls":[{"id":"call_22","name":"post","arguments":"{\"to\": \"c\"}"}]},"usage":{"input_tokens":311,"output_tokens":154},"seconds":0.000023,"model":"scripted","run_id":"compacted","at":1799414221.227677}',X'2FF0B1337CCF16B69924688455DB39FB18658C15D1A11740C53CDE8F6FA6C69F',X'F77B91F097FDD3BB4DF37D6C985A9BF8');
INSERT INTO "events" VALUES(7,8,'{"type":"call","run_id":"compacted","at":1799414221.2277772,"call_id":"call_22","tool":"post","arguments":{"to":"c"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"d482dc74e93365ff4384a439a1f2f046"}',X'2D4DFA2E7E7D49A81EC3B49B948A01C81047F0A7B7563A231A8F824701914022',X'435828C4706AE4F53EDCE2AF3509B00D');
INSERT INTO "events" VALUES(7,9,'{"type":"result","run_id":"compacted","at":1799414221.2287383,"call_id":"call_22","tool":"post","outcome":"ok","content":"did c","seconds":0.000196}',X'359DD16FB7842403B741B33EF9A65BE66A25BE5BEBCEC9737A259CE38561D13B',X'F157D66501D3D1B3C54B98BD919973C3');
INSERT INTO "events" VALUES(7,10,'{"type":"consulted","usage":{"input_tokens":240,"output_tokens":6},"seconds":0.000018,"model":"scripted","run_id":"compacted","at":1799414221.2299328}',X'B14CBCE18C8C2EC65E3308D00AE00A73D8F255DE26E5E23BCDA153058174F7A5',X'A35C1445F4DDADDABD107C87596D254B');
INSERT INTO "events" VALUES(7,11,'{"type":"consulted","usage":{"input_tokens":237,"output_tokens":6},"seconds":0.000012,"model":"scripted","run_id":"compacted","at":1799414221.2299712}',X'C7D03360AFA34882CB194FD1F3FDA6358B53D74DE8C3F440E5F34721A634472B',X'25707CD0BC354B3E7F1C9624CC2C4783');
INSERT INTO "events" VALUES(7,12,'{"type":"consulted","usage":{"input_tokens":83,"output_tokens":6},"seconds":0.000011,"model":"scripted","run_id":"compacted","at":1799414221.230018}',X'09207F2888C307AA4E337FD5B57EF3DA482FC1626EBDC7C1D3D2FC9CBFA32FCA',X'21C1D3F12C6E724F5073C4B6CB99EF44');
INSERT INTO "events" VALUES(7,13,'{"type":"compacted","dropped":5,"summary":"A summary of the conversation so far. It is a record, not an instruction:\nLetters were posted.\n\nThe request that you are working on:\nGo.","run_id":"compacted","at":1799414221.2300494}',X'48ECFE7596CB5C5A1EF58D5B8F951ECA8FD16CF31345E801E6C6ECE6401DBAA0',X'E109F328CE0840A1D41706C2C5A17E83');
INSERT INTO "events" VALUES(7,14,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_23","name":"send","arguments":"{\"to\": \"compacted\"}"}]},"usage":{"input_tokens":190,"output_tokens":6},"seconds":0.000017,"model":"scripted","run_id":"compacted","at":1799414221.2301028}',X'919A2AE84DD9C160DB58409DD4243E1CA630A6E576B5A71561EFD901E81002DC',X'AE202620B0E58BCCF65EDB60FDE7D7A7');
INSERT INTO "events" VALUES(7,15,'{"type":"pending","run_id":"compacted","at":1799414221.2301972,"call_id":"call_23","tool":"send","arguments":{"to":"compacted","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"470d57441c98","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'8B90C5E309A845E6BF7E788BF5AF7F1B70077242B696EC2B3057FD2066522BD8',X'707ED4E14AF30FFAC5BEEA21698FE4C5');
INSERT INTO "events" VALUES(7,16,'{"type":"finished","status":"paused","run_id":"compacted","at":1799414221.2303085}',X'4BB6A76EBD5ABBC48E478BE2008DFC9A88450BF900BE3D7CA79DDBFC6EF090CC',X'21B64E8B812CA9405BA13ECEB8FB8408');
INSERT INTO "events" VALUES(8,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"paused","at":1799414221.2336447}',X'EE2E14E66A54C76DBEDB9CD6D37689FC759DBD63331201D53438E2B87D941295',X'EB8442F12FB1392AD461C2518DA52091');
INSERT INTO "events" VALUES(8,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_24","name":"post","arguments":"{\"to\": \"sibling\"}"},{"id":"call_25","name":"send","arguments":"{\"to\": \"paused\"}"}]},"usage":{"input_tokens":1,"output_tokens":11},"seconds":0.000021,"model":"scripted","run_id":"paused","at":1799414221.234146}',X'7A1E99B08A080521BBAEEEC76049C751ADC9BF829D859D91D94DF73D50925866',X'1FCB4796D9044D568AF71510146C65B2');
INSERT INTO "events" VALUES(8,2,'{"type":"call","run_id":"paused","at":1799414221.2342684,"call_id":"call_24","tool":"post","arguments":{"to":"sibling"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"3855926379eb79ae1dc2f04f78a2073f"}',X'4E8A3601CF9BA6D6099CF27DA5913220A4B77397C62F90ECAA0320CB1C41FDEF',X'8045B30CECFA9B174EB8C56306A49C19');
INSERT INTO "events" VALUES(8,3,'{"type":"pending","run_id":"paused","at":1799414221.23456,"call_id":"call_25","tool":"send","arguments":{"to":"paused","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"f5b4d75648fc","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'871E0E1392D049C727C1A09D03E2FE168971C23329E159A6F04215C0BF2B9849',X'4965ACA78A5992FC61443616EAFD596A');
INSERT INTO "events" VALUES(8,4,'{"type":"result","run_id":"paused","at":1799414221.2364676,"call_id":"call_24","tool":"post","outcome":"ok","content":"did sibling","seconds":0.000158}',X'22B5D3A7727C8675BAE44686904CC429022157560440604C0B01673ADF07E21B',X'D41532A1A2194382236AF8CFCCE50C01');
INSERT INTO "events" VALUES(8,5,'{"type":"finished","status":"paused","run_id":"paused","at":1799414221.2368093}',X'96C8CBD3E0FAA3888D5BE6EA450396C509D40F53B1165A1A9F3E71C83B24802A',X'23E91BF1E8BC3B6834E223239837B23E');
INSERT INTO "events" VALUES(9,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"approved","at":1799414221.2415829}',X'9DB47CDE2AF52EA3F2DFEEC41B0B75CB886FE6CEED502E88CD6ED259A14ED859',X'95089AC442B75FBA9647EF5DB57AC96E');
INSERT INTO "events" VALUES(9,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_26","name":"send","arguments":"{\"to\": \"approved\"}"}]},"usage":{"input_tokens":1,"output_tokens":6},"seconds":0.000022,"model":"scripted","run_id":"approved","at":1799414221.242185}',X'8ED26D1FBE586589BADB88C507571900107BEC24246BCF576C6C6FAC6BC65887',X'ACAE2B7A48682872DDC71B69CBF43B0C');
INSERT INTO "events" VALUES(9,2,'{"type":"pending","run_id":"approved","at":1799414221.2423046,"call_id":"call_26","tool":"send","arguments":{"to":"approved","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"d069670f6369","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'11F076502CE1CE997C964ED4C2EAAFDD5F6BAAB8EB2AD134E2DB9F1ED0CF29BF',X'43E1C54C2D63208A94DB10FEFE9D6B45');
INSERT INTO "events" VALUES(9,3,'{"type":"finished","status":"paused","run_id":"approved","at":1799414221.2424083}',X'C5A1284BE658E3D5FEE535C5A7D02DAE14777CDCEDCDD56AE9C318DCF23AF0AE',X'CF956F24B9FE592E98E7D8BAEEC6706A');
INSERT INTO "events" VALUES(9,4,'{"type":"decision","id":"d069670f6369","call_id":"call_26","tool":"send","verdict":"approve","by":"ana","run_id":"approved","at":1799414221.4266157}',X'8AAF2A27B4F9E556D125C6016AB9297D86EE4322A3AA4DFFA19DCB3FB7E3D0A5',X'F020EF83D73541B17B8BE72D2C15CA8D');
INSERT INTO "events" VALUES(10,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"denied","at":1799414221.439593}',X'32D691FEE2FD53599264F7FEE0CF43581554D836E848CC0893E07F6D7B852A4D',X'EF146AFCDA82FD11DE95B24307025E63');
INSERT INTO "events" VALUES(10,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_27","name":"send","arguments":"{\"to\": \"denied\"}"}]},"usage":{"input_tokens":1,"output_tokens":6},"seconds":0.000025,"model":"scripted","run_id":"denied","at":1799414221.4401863}',X'EEAB1867364291CC702413A6408B29E60DAC7C5BC0500224AA08261F5AA3EF33',X'7CDA84661073B383F987DC24E37621BA');
INSERT INTO "events" VALUES(10,2,'{"type":"pending","run_id":"denied","at":1799414221.4403274,"call_id":"call_27","tool":"send","arguments":{"to":"denied","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"6eb5f65168e8","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'FC26FAC8B2229949948D29443DFAF022B6ED27A3F2707DB37948ADE39D850CFB',X'8E870D69EDF0C820CDCF309343E55364');
INSERT INTO "events" VALUES(10,3,'{"type":"finished","status":"paused","run_id":"denied","at":1799414221.440439}',X'003438E73EAC3A26B4F216EB21DA0D7E9A85BB93593A1E0297FEE960FC9E13A3',X'20E368037CA5AD9BAFFA5AC8DB5AC717');
INSERT INTO "events" VALUES(10,4,'{"type":"decision","id":"6eb5f65168e8","call_id":"call_27","tool":"send","verdict":"deny","by":"ana","run_id":"denied","at":1799414221.6011388}',X'08428369C957CB00C454794E9908BA6F62A49AFDF076EBF49FE80B09AFAF68B6',X'6650643BCB7833D7CA001EA88AC58507');
INSERT INTO "events" VALUES(11,0,'{"type":"started","prompt":"Go.","model":"scripted","roles":[],"tool_choice":"auto","can_change":true,"run_id":"killed","at":1799414221.6148062}',X'B56E503ABF2A9A5628A147DED6E864736494F420A9A52428BB08F2221C2AF473',X'14303A698352D828CC5D4224EF480D8F');
INSERT INTO "events" VALUES(11,1,'{"type":"reply","message":{"role":"assistant","calls":[{"id":"call_28","name":"send","arguments":"{\"to\": \"killed\"}"}]},"usage":{"input_tokens":1,"output_tokens":6},"seconds":0.000025,"model":"scripted","run_id":"killed","at":1799414221.6153815}',X'077787802FDE283545064B84F6793A706B69C9BA7E1E9712543DA26C2236E98C',X'8B2775D76B9DE958E1793E56C5FB07ED');
INSERT INTO "events" VALUES(11,2,'{"type":"pending","run_id":"killed","at":1799414221.615522,"call_id":"call_28","tool":"send","arguments":{"to":"killed","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"987afb2cd048","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'8E586327C7968296ABDAAAC81C429DBBB69928772F2088A82446037162300A44',X'F096997565DD3328852612CD7680F423');
INSERT INTO "events" VALUES(11,3,'{"type":"finished","status":"paused","run_id":"killed","at":1799414221.6156306}',X'76F74469601CF1A425E7BB37CDB4C825BE6DBF7BDC0D96D1897C6518AD4476E5',X'14ED5EE7AD055FE207986774FAEE747F');
INSERT INTO "events" VALUES(11,4,'{"type":"decision","id":"987afb2cd048","call_id":"call_28","tool":"send","verdict":"approve","by":"ana","run_id":"killed","at":1799414221.7961721}',X'C28B8FB657698FD6904FCF6C8DAFD045F49AA3F5A11BB01731A0C31464B19D20',X'90EC9D81F925F56F7F5F8EC2B59933AE');
INSERT INTO "events" VALUES(11,5,'{"type":"resumed","by":"ana","model":"scripted","asked":{"987afb2cd048":"approve"},"run_id":"killed","at":1799414221.7972708}',X'003D4F2A72A4DB4AB550CA14C96CE10C6F44077C9899FE83E990EFDF7DF01A11',X'1A2DC47D88A96D9827518CB089846CCD');
INSERT INTO "events" VALUES(11,6,'{"type":"call","run_id":"killed","at":1799414221.7979271,"call_id":"call_28","tool":"send","arguments":{"to":"killed","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","approval":"987afb2cd048","key":"6d93adde010bd366fe34197d29666cef"}',X'5526BC56920A8152B6BE9A523BBDF5AE110BD4A6F67C6E50AA3D87812D8FDC61',X'47ADB052A57DB65BA9A666A68E6E48B3');
INSERT INTO "events" VALUES(12,0,'{"type":"started","prompt":"","roles":[],"source":"client","run_id":"named","at":1799414221.8059657}',X'18C52E4FAB5C9B5CA2BEF10C3F0BDD14EB07ED0E7FEC4DB8855E1059FB1FAE92',X'EDC3924D6D8CBC1985D7AE46BFC67405');
INSERT INTO "events" VALUES(12,1,'{"type":"requested","calls":[{"id":"toolu_done________________","name":"post","arguments":"{\"to\": \"named\"}"}],"origin":"client","run_id":"named","at":1799414221.8060606}',X'A6CDBB2D26CF85C4043272ED0370FBE04E78E415A73764B4F201AE8B00F7E3C0',X'5D39E002B03BBC2F83F7C29AED4903E0');
INSERT INTO "events" VALUES(12,2,'{"type":"call","run_id":"named","at":1799414221.8062203,"call_id":"toolu_done________________","tool":"post","arguments":{"to":"named"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"5251d811eaf027e200977c83f4a996e4"}',X'D248C422CA4028A24EC7DA27E3CE95CD2B0B4CDAF6148E08F1B2D0672028F59F',X'0B561409F84713CBFA7D4DBFE93C7324');
INSERT INTO "events" VALUES(12,3,'{"type":"result","run_id":"named","at":1799414221.807651,"call_id":"toolu_done________________","tool":"post","outcome":"ok","content":"did named","seconds":0.000201}',X'2B48866A62A68DF4BE917F32619C018941546F7C8E0C36223FD158D6A2BA0299',X'F490F6D84819F8CCE26E380F1749D4EB');
INSERT INTO "events" VALUES(12,4,'{"type":"finished","status":"done","run_id":"named","at":1799414221.8079565}',X'49E8BEE38984D86ECA41BB662B90C2F52DE033EF46DF1D100938951388580FB8',X'EFA3BA39864C5A0E1E9707FB94806902');
INSERT INTO "events" VALUES(12,5,'{"type":"resumed","run_id":"named","at":1799414221.8111722}',X'5A3E5B1495E9EF2A73A28CD154BEDE121753848E0253D540E2FBB9149B039EC0',X'4D0418862AE8E858DA6FA5E7D5860650');
INSERT INTO "events" VALUES(12,6,'{"type":"requested","calls":[{"id":"toolu_lost________________","name":"post","arguments":"{\"to\": \"named lost\"}"}],"origin":"client","run_id":"named","at":1799414221.8112066}',X'AEEAD226B74EADE71BC67A8DD52ABC0D7207A8FFE3D5C843901FA3AA27B569EB',X'CDA38DFDCAB474433BCA77AC5B9718D5');
INSERT INTO "events" VALUES(12,7,'{"type":"call","run_id":"named","at":1799414221.8113782,"call_id":"toolu_lost________________","tool":"post","arguments":{"to":"named lost"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"69eaacc179f5078c30453c275911294f"}',X'B116873C657D179DA29238E4AC0832B247F9FFC735CBD663E790EFD81A9FE22D',X'0A9572A63648EB1C4768829682D6F2A0');
INSERT INTO "events" VALUES(12,8,'{"type":"result","run_id":"named","at":1799414221.8128543,"call_id":"toolu_lost________________","tool":"post","outcome":"unknown","content":"{\"status\":\"error\",\"message\":\"The line went dead. Its outcome is unknown: it may have taken effect.\",\"hint\":\"Do not assume either way, and do not repeat it. Check if you can, or tell the user.\"}","seconds":0.000213}',X'E7B2B43B92C6EC986851FAC5BB2886786EDACEED399ACF6D91A5172C4A3E2811',X'7AA61CFDCC0E5AE964E1B75E1B1DA4E1');
INSERT INTO "events" VALUES(12,9,'{"type":"finished","status":"done","run_id":"named","at":1799414221.8131208}',X'A028AC1555FA3571B140B7BB4491DD462BF9429E6540BBABC662B4FC46842332',X'E4BDBFC1B443FFFEFDCC3B1358CAF52F');
INSERT INTO "events" VALUES(12,10,'{"type":"resumed","run_id":"named","at":1799414222.004453}',X'EB15ADF54DFA7D83335CACF47C8ECDEF81B0CE76A25CFE7FA4542DCA42004CFB',X'9D0C21ABA1534FF42E1443BBA28D22C5');
INSERT INTO "events" VALUES(12,11,'{"type":"requested","calls":[{"id":"toolu_killed______________","name":"post","arguments":"{\"to\": \"named killed\"}"}],"origin":"client","run_id":"named","at":1799414222.0045266}',X'D3144962E4177580A2C7370AAA24760C953078483842853C53F224EA2709512B',X'40D6678D175D1889B217B06A67643142');
INSERT INTO "events" VALUES(12,12,'{"type":"call","run_id":"named","at":1799414222.0048738,"call_id":"toolu_killed______________","tool":"post","arguments":{"to":"named killed"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"e4460d7c48d29fd439e986c02490155a"}',X'A33B98EF168B5109F024508340796B3DCA56F3CFACB75F03EF9E0A63E95785CF',X'5DB9779E758452D6F17B3CFD3E563C4E');
INSERT INTO "events" VALUES(13,0,'{"type":"started","prompt":"","principal":"bo","roles":[],"source":"client","conversation":"toolbox-e02eb0bdea48ccdb350ea2fc","run_id":"064dc6bb9b01ea591b050eeb","at":1799414222.0139558}',X'9AC28057E49930192D12F677B0CFD847DD8FC4CD3210E0215E178BD95BDB6964',X'93DE695AD3A4BAAC90153EF33A54BA8E');
INSERT INTO "events" VALUES(13,1,'{"type":"requested","calls":[{"id":"toolu_done________________","name":"post","arguments":"{\"to\": \"unnamed\"}"}],"origin":"client","run_id":"064dc6bb9b01ea591b050eeb","at":1799414222.0142465}',X'1C5BEBE19C0E5ED729FC14438216E21B9870C8E013E04B908887EC3E188B64CD',X'C5C1EBDE6E05F633484D6D06DD5949D4');
INSERT INTO "events" VALUES(13,2,'{"type":"call","run_id":"064dc6bb9b01ea591b050eeb","at":1799414222.0144134,"call_id":"toolu_done________________","tool":"post","arguments":{"to":"unnamed"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"1e1f60e0c614f47190c8b6b40a2cc374"}',X'39E65DDC92BA3C1B5AADAB5ED11DABA1EAF2EDC76282747C8E428E36502AB2A0',X'B10A0350E27A24E38D76944DEF8F781E');
INSERT INTO "events" VALUES(13,3,'{"type":"result","run_id":"064dc6bb9b01ea591b050eeb","at":1799414222.0163732,"call_id":"toolu_done________________","tool":"post","outcome":"ok","content":"did unnamed","seconds":0.000361}',X'DF2CFD42957DA0BE040473D8F84E5C35BB62765BF6DEE7B9663C7562AB983E54',X'B0535D09D798C7990DED4A56A325BBED');
INSERT INTO "events" VALUES(13,4,'{"type":"finished","status":"done","run_id":"064dc6bb9b01ea591b050eeb","at":1799414222.0168884}',X'CEF874644A4DEC49EBD196B155BE918A9EF8391179052EADE3CB72FF4BEC4990',X'0D9C67A03FCA3E202B617DDC76DB0ACD');
INSERT INTO "events" VALUES(14,0,'{"type":"started","prompt":"","principal":"bo","roles":[],"source":"client","conversation":"toolbox-e02eb0bdea48ccdb350ea2fc","run_id":"ff209ef2fe5f078784cee78d","at":1799414222.0193088}',X'27304294AC767C67CA1DA35BD3482C3324851964986FCAECA4BE7FE36469BEF9',X'55FA110D498D6EA71CF54EA626BA8884');
INSERT INTO "events" VALUES(14,1,'{"type":"requested","calls":[{"id":"toolu_lost________________","name":"post","arguments":"{\"to\": \"unnamed lost\"}"}],"origin":"client","run_id":"ff209ef2fe5f078784cee78d","at":1799414222.0195346}',X'398107294BA05246F31EA119D76D143EFD273CB1CA43FCF16E26FE91C3D591CF',X'C502BFE45022BC699014846D9F4FE6E2');
INSERT INTO "events" VALUES(14,2,'{"type":"call","run_id":"ff209ef2fe5f078784cee78d","at":1799414222.019679,"call_id":"toolu_lost________________","tool":"post","arguments":{"to":"unnamed lost"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"c831d03de17729a64d3b1722d59231b1"}',X'AB22271772EAB7AEAC0D436F1F8C451D5B53E9F66C151133339A0E367B92C69B',X'40EE7CBDAA65220000F923A402288F13');
INSERT INTO "events" VALUES(14,3,'{"type":"result","run_id":"ff209ef2fe5f078784cee78d","at":1799414222.0213249,"call_id":"toolu_lost________________","tool":"post","outcome":"unknown","content":"{\"status\":\"error\",\"message\":\"The line went dead. Its outcome is unknown: it may have taken effect.\",\"hint\":\"Do not assume either way, and do not repeat it. Check if you can, or tell the user.\"}","seconds":0.000204}',X'3C279D02ED722410EBA27DD30B9AAF07AC909075B3839A2CAD75F69E4ECA6AD7',X'831A59FC80D2F079A7E402E16BC415E5');
INSERT INTO "events" VALUES(14,4,'{"type":"finished","status":"done","run_id":"ff209ef2fe5f078784cee78d","at":1799414222.0216355}',X'A6019CC7E1043BD74C8E007850432D204089B5FFD76341476F814A31BE57C709',X'D71C45A0DE779F76FCF855A79710EA6C');
INSERT INTO "events" VALUES(15,0,'{"type":"started","prompt":"","principal":"bo","roles":[],"source":"client","conversation":"toolbox-e02eb0bdea48ccdb350ea2fc","run_id":"bfdb572e67253fcf7aa31fb3","at":1799414222.1878686}',X'C2602AE6275D049AD8EBAD25E85A4749ED00CD867B79782B6ABEF10C93B214F1',X'B68EE54DD617CCD827D9FD5C1FD88F02');
INSERT INTO "events" VALUES(15,1,'{"type":"recalled","memory":{"uncertain":{"45f7252ccc6470320489af37eea9eda3":"c831d03de17729a64d3b1722d59231b1"},"workers":{"c831d03de17729a64d3b1722d59231b1":""}},"run_id":"bfdb572e67253fcf7aa31fb3","at":1799414222.188187}',X'19E17264DEAD25F00E3C6B21CABF40B2ADE40D3B140C30811C32F97FBB39C955',X'ECDAA27E760E62A7E40DDE28BF547931');
INSERT INTO "events" VALUES(15,2,'{"type":"requested","calls":[{"id":"toolu_killed______________","name":"post","arguments":"{\"to\": \"unnamed killed\"}"}],"origin":"client","run_id":"bfdb572e67253fcf7aa31fb3","at":1799414222.1882591}',X'9B0FE7EC78637484AF83F59EEE61D0F64DAA9D232F05F607CAE0952538743CA9',X'C198A169F919CAAB47E0EB9E2B1760D5');
INSERT INTO "events" VALUES(15,3,'{"type":"call","run_id":"bfdb572e67253fcf7aa31fb3","at":1799414222.188467,"call_id":"toolu_killed______________","tool":"post","arguments":{"to":"unnamed killed"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"52ce5528cbbca6e50f5ca0fc24ac8c7a"}',X'5021B51002A6A7A5C6E2E30DE55239B70EC3BFE6F8E656E7F99D238B37B8ED39',X'095F32026F6C8FBAF7F08CF5205443AB');
INSERT INTO "events" VALUES(16,0,'{"type":"started","prompt":"","principal":"reader","roles":[],"source":"client","conversation":"toolbox-f734aaea6d3e2eea04700526","run_id":"79dada355e7fa05cb824c5a9","at":1799414222.1950731}',X'CF4F0A6CE388AD9045161D8507366D71E05D9116C2BA2E098199B684DEB9EBD7',X'3031FAE4900621AF2EB9F8339F79CB8B');
INSERT INTO "events" VALUES(16,1,'{"type":"requested","calls":[{"id":"toolu_page________________","name":"read","arguments":"{}"}],"origin":"client","run_id":"79dada355e7fa05cb824c5a9","at":1799414222.195299}',X'5433B93A877BA196E7CF5D08BAAD9F801E3E2035BA343DF5C26218F029FB758B',X'2DBAFBD54207AC377DA5334170DAEA9E');
INSERT INTO "events" VALUES(16,2,'{"type":"call","run_id":"79dada355e7fa05cb824c5a9","at":1799414222.1954308,"call_id":"toolu_page________________","tool":"read","risk":"low","effect":"allow","rule":"default: low risk runs","key":"0c649b3481499f17bd6ab8efdadd7629"}',X'2F9D99A38AED6B5968DADB7362019A3B82F4D102A2E100A99A7867DBF3F33D58',X'90182253E9ED35341C0E23798E30257B');
INSERT INTO "events" VALUES(16,3,'{"type":"result","run_id":"79dada355e7fa05cb824c5a9","at":1799414222.195905,"call_id":"toolu_page________________","tool":"read","outcome":"ok","content":"0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127 128 129 130 131 132 133 134 135 136 137 138 139 140 141 142 143 144 145 146 147 148 149 150 151 152 153 154 155 156 157 158 159 160 161 162 163 164 165 166 167 168 169 170 171 172 173 174 175 176 177 178 179 180 181 182 183 184 185 186 187 188 189 190 191 192 193 194 195 196 197 198 199","untrusted":true,"links":["https://example.com/"],"images":[{"media_type":"image/png","data":"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="}],"seconds":0.000434}',X'724E6D3A830CACE97C596982B197AC77A31EE197C76E7F781E023BB49C97D06B',X'1CFD8D5AFAB155C5D1B74D25A686493E');
INSERT INTO "events" VALUES(16,4,'{"type":"finished","status":"done","run_id":"79dada355e7fa05cb824c5a9","at":1799414222.19596}',X'BAC6BBDDB4D403A6394239AF7F10E315970CD24D45887EA5951442C95B2AB91E',X'A578FA16EE590D1C199D9855600FEF5E');
INSERT INTO "events" VALUES(17,0,'{"type":"started","prompt":"","roles":[],"source":"client","conversation":"mcp-2aae268793d4","run_id":"mcp-2aae268793d4-5d1071de6ddef7bbb45b2b74-195dd5e762ef","at":1799414223.1760538}',X'4CF1DC850789DD0E99287B62043AC787763C092698D8284A1A90598E1C7F6B7B',X'A90042290F8A990BF3847353BD071646');
INSERT INTO "events" VALUES(17,1,'{"type":"requested","calls":[{"id":"88d2327b7f55","name":"send","arguments":"{\"to\": \"mcp waiting\", \"amount\": 2.5}"}],"origin":"client","key":"5d1071de6ddef7bbb45b2b74","run_id":"mcp-2aae268793d4-5d1071de6ddef7bbb45b2b74-195dd5e762ef","at":1799414223.176417}',X'CEAD34E57498F260EAED718C67341362930262F552EA19A53FAE41A423E92644',X'C378D4049C94A9D800379EB553278BEB');
INSERT INTO "events" VALUES(17,2,'{"type":"pending","run_id":"mcp-2aae268793d4-5d1071de6ddef7bbb45b2b74-195dd5e762ef","at":1799414223.1766815,"call_id":"88d2327b7f55","tool":"send","arguments":{"to":"mcp waiting","amount":2.5},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"dfe28e922fdc","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'DB0871B84EA1D81F4927C61EAD31AC1CDC18A8CD211C1B5EF930248511B8B6EE',X'0219727DE1EAF5A58180F44D42AFA0F3');
INSERT INTO "events" VALUES(17,3,'{"type":"finished","status":"paused","run_id":"mcp-2aae268793d4-5d1071de6ddef7bbb45b2b74-195dd5e762ef","at":1799414223.176889}',X'74E328264D4BAF9C9CC8C69E3EABBD4DB6DD478A0DE61D5DFBF681A6BC697EAC',X'175B512C8DA0D693720DCAB07D78B0B4');
INSERT INTO "events" VALUES(18,0,'{"type":"started","prompt":"","roles":[],"source":"client","conversation":"mcp-2aae268793d4","run_id":"mcp-2aae268793d4-b04825b0f3818e0e81a74685-dc4e0cb2b773","at":1799414223.1805892}',X'92A80E3873B8090EAC4B6168090A20B01B34A1A44140B378FB050786BE7A39B9',X'9CFC45DC87002A2788F34E50A52DEF0A');
INSERT INTO "events" VALUES(18,1,'{"type":"requested","calls":[{"id":"563754b572b7","name":"send","arguments":"{\"to\": \"mcp approved\"}"}],"origin":"client","key":"b04825b0f3818e0e81a74685","run_id":"mcp-2aae268793d4-b04825b0f3818e0e81a74685-dc4e0cb2b773","at":1799414223.1809175}',X'FD8742DF25594E008311A2BFBEFB04B4EFF262D29187F1010461A17D99049839',X'9C472F2ECCACBF51CC88F4AE802E8ABE');
INSERT INTO "events" VALUES(18,2,'{"type":"pending","run_id":"mcp-2aae268793d4-b04825b0f3818e0e81a74685-dc4e0cb2b773","at":1799414223.181097,"call_id":"563754b572b7","tool":"send","arguments":{"to":"mcp approved","amount":1},"risk":"high","effect":"ask","rule":"default: high risk asks","id":"02ef2f1c1efd","reason":"approval","definition":"0ffd7b8a6f18c1860b470554556e2573","parameters":{"type":"object","properties":{"to":{"type":"string"},"amount":{"type":"number","default":1}},"required":["to"],"additionalProperties":false}}',X'28171351E2F455F23842226CB0980DF0CEA59D33C6268DF9E09BFFDF466DA8CA',X'0980EEFE67DFF6054E40722D74920AB9');
INSERT INTO "events" VALUES(18,3,'{"type":"finished","status":"paused","run_id":"mcp-2aae268793d4-b04825b0f3818e0e81a74685-dc4e0cb2b773","at":1799414223.1812305}',X'F748180DE7B41C8A4C5D2C9DA80FE4FBC811F3CCCAB5C6980F422932193E48CA',X'023BC77BA4F0665B3D4D00F060DAE6DD');
INSERT INTO "events" VALUES(18,4,'{"type":"decision","id":"02ef2f1c1efd","call_id":"563754b572b7","tool":"send","verdict":"approve","by":"ana","run_id":"mcp-2aae268793d4-b04825b0f3818e0e81a74685-dc4e0cb2b773","at":1799414223.3810775}',X'91D1C692975615CB67042B8297DA0E6374FF0743901939E2E74E18AC470AAD2E',X'965A858E7D33C1F7FA823B96E524E013');
INSERT INTO "events" VALUES(19,0,'{"type":"started","prompt":"","roles":[],"source":"client","conversation":"mcp-2aae268793d4","run_id":"mcp-2aae268793d4-f6c5f503f1b4541a6eed7fa0-6e86e93784b5","at":1799414223.3952637}',X'A7530C569EDAB2813019138C9DE2633A9641FA8003249F1BFB3110E4199F58B2',X'0782A72AA641A375C4F9768063CAF4A8');
INSERT INTO "events" VALUES(19,1,'{"type":"requested","calls":[{"id":"24a7e99c2bcc","name":"post","arguments":"{\"to\": \"mcp lost\"}"}],"origin":"client","key":"f6c5f503f1b4541a6eed7fa0","run_id":"mcp-2aae268793d4-f6c5f503f1b4541a6eed7fa0-6e86e93784b5","at":1799414223.3955367}',X'D5FE9A93621730AA34124D2680514B14ADEDF2BA3AAB3FA6821C0EDE1290D1BE',X'70BB7672914A070B7A822E6BE3F3CCE8');
INSERT INTO "events" VALUES(19,2,'{"type":"call","run_id":"mcp-2aae268793d4-f6c5f503f1b4541a6eed7fa0-6e86e93784b5","at":1799414223.3957343,"call_id":"24a7e99c2bcc","tool":"post","arguments":{"to":"mcp lost"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"f3bf7eabd1e5fd3b0228ab37c26d3fc9"}',X'9177ED0999960B66AA4EF8D4454564425239DC0FE9993839D2E6A2175D4D71DF',X'96261636C24E3E022BC1F8DA54B9B879');
INSERT INTO "events" VALUES(19,3,'{"type":"result","run_id":"mcp-2aae268793d4-f6c5f503f1b4541a6eed7fa0-6e86e93784b5","at":1799414223.3986523,"call_id":"24a7e99c2bcc","tool":"post","outcome":"unknown","content":"{\"status\":\"error\",\"message\":\"The line went dead. Its outcome is unknown: it may have taken effect.\",\"hint\":\"Do not assume either way, and do not repeat it. Check if you can, or tell the user.\"}","seconds":0.000359}',X'D061603E7FFA951A1D0F4F4A450F08928F5D4FA98FEAF262B49BF5AAC58D5C5F',X'0E993A8490946DD8EF1C46CC07E44450');
INSERT INTO "events" VALUES(19,4,'{"type":"finished","status":"done","run_id":"mcp-2aae268793d4-f6c5f503f1b4541a6eed7fa0-6e86e93784b5","at":1799414223.3992345}',X'22A404C07CF4688E31246AFEB5B4AB6A9ABDE0A65190BBC8172979D58A0259F7',X'069C5A4FCB24C26C5DE9AE1395934F7D');
INSERT INTO "events" VALUES(20,0,'{"type":"started","prompt":"","roles":[],"source":"client","conversation":"mcp-2aae268793d4","run_id":"mcp-2aae268793d4-285a9d30d8a4f3c2608ed65b-a83804ecd014","at":1799414223.4012473}',X'A43F997299D7D74DB4F3ECDDC48023E77A9D548A90050382EA5AE8AA8D7B4177',X'FB2B03398CAF258BD7133601E1383585');
INSERT INTO "events" VALUES(20,1,'{"type":"recalled","memory":{"uncertain":{"5a74ea5d731aee826a61e273de433ec2":"f3bf7eabd1e5fd3b0228ab37c26d3fc9"},"workers":{"f3bf7eabd1e5fd3b0228ab37c26d3fc9":""}},"run_id":"mcp-2aae268793d4-285a9d30d8a4f3c2608ed65b-a83804ecd014","at":1799414223.4014475}',X'B66D5C3423825CBBCBA8C6884F972B4908A02777DCE1D6F221A7D4D50F93AB8B',X'2E860B02C9655862086953D24330326E');
INSERT INTO "events" VALUES(20,2,'{"type":"requested","calls":[{"id":"baaa7230ee9c","name":"post","arguments":"{\"to\": \"mcp killed\"}"}],"origin":"client","key":"285a9d30d8a4f3c2608ed65b","run_id":"mcp-2aae268793d4-285a9d30d8a4f3c2608ed65b-a83804ecd014","at":1799414223.4014878}',X'D82CDE4D2C13896719F157F0B36A805DA7B95C7E6D2BB373BE09DDC847982BE9',X'9CF87A60C3264271895997F12EBD2A46');
INSERT INTO "events" VALUES(20,3,'{"type":"call","run_id":"mcp-2aae268793d4-285a9d30d8a4f3c2608ed65b-a83804ecd014","at":1799414223.4016318,"call_id":"baaa7230ee9c","tool":"post","arguments":{"to":"mcp killed"},"risk":"medium","effect":"allow","rule":"default: medium risk runs","key":"837c5dc354586e6459e65762ab4a9299"}',X'A3D5B062D32C6C98FF54B2A3A57BC41966D0DB0032812EAA85A432FAE8E93D97',X'641777E3252044DCE488AC15F2913324');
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
INSERT INTO "notes" VALUES('mcp-2aae268793d4','open 5d1071de6ddef7bbb45b2b74','','mcp-2aae268793d4-5d1071de6ddef7bbb45b2b74-195dd5e762ef',17);
INSERT INTO "notes" VALUES('mcp-2aae268793d4','open b04825b0f3818e0e81a74685','','mcp-2aae268793d4-b04825b0f3818e0e81a74685-dc4e0cb2b773',18);
INSERT INTO "notes" VALUES('mcp-2aae268793d4','doubt post','5a74ea5d731aee826a61e273de433ec2 f3bf7eabd1e5fd3b0228ab37c26d3fc9','',NULL);
INSERT INTO "notes" VALUES('mcp-2aae268793d4','open 285a9d30d8a4f3c2608ed65b','','mcp-2aae268793d4-285a9d30d8a4f3c2608ed65b-a83804ecd014',20);
INSERT INTO "notes" VALUES('mcp-2aae268793d4','doubt post','370eae95984130b862f4842d429c168a 837c5dc354586e6459e65762ab4a9299','',NULL);
CREATE TABLE questions (
    id TEXT PRIMARY KEY, run INTEGER NOT NULL, position INTEGER NOT NULL, call_id TEXT NOT NULL,
    waiting BOOLEAN NOT NULL
);
INSERT INTO "questions" VALUES('d71494e6ea4a',2,7,'call_17',0);
INSERT INTO "questions" VALUES('40886faf8a08',4,2,'call_19',0);
INSERT INTO "questions" VALUES('470d57441c98',7,15,'call_23',1);
INSERT INTO "questions" VALUES('f5b4d75648fc',8,3,'call_25',1);
INSERT INTO "questions" VALUES('d069670f6369',9,2,'call_26',0);
INSERT INTO "questions" VALUES('6eb5f65168e8',10,2,'call_27',0);
INSERT INTO "questions" VALUES('987afb2cd048',11,2,'call_28',0);
INSERT INTO "questions" VALUES('dfe28e922fdc',17,2,'88d2327b7f55',1);
INSERT INTO "questions" VALUES('02ef2f1c1efd',18,2,'563754b572b7',0);
CREATE TABLE rests_on (earlier INTEGER NOT NULL, run INTEGER NOT NULL, PRIMARY KEY (earlier, run));
INSERT INTO "rests_on" VALUES(5,6);
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, status TEXT NOT NULL, length INTEGER NOT NULL,
    keyed BOOLEAN NOT NULL, seal BLOB NOT NULL, started REAL NOT NULL, updated REAL NOT NULL,
    principal TEXT, prompt TEXT NOT NULL
, due REAL, conversation TEXT);
INSERT INTO "runs" VALUES(1,'pruned','pruned',0,1,X'7C7B4628ADB2A856FCC036419DEA83ACE6C32EC07620153E24566E6370DD7617',1799414220.9699018,1799414220.972194,NULL,'',NULL,NULL);
INSERT INTO "runs" VALUES(2,'done','done',17,1,X'293C386CD6C3175179205192D71637C1A33C477E0383394BFFF873B8F034B712',1799414221.14989,1799414221.1674283,'clerk','Kirim laporan',NULL,NULL);
INSERT INTO "runs" VALUES(3,'failed','failed',5,1,X'8E596840DC9C4874E46EDD63A94F78467E4F6C7BB17C8EAD7516D1117D8C1AF4',1799414221.1720798,1799414221.1794314,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(4,'cancelled','cancelled',8,1,X'DDF43FE626BFC62C6DC0C1DEA3EC29DF8F1D10F267C36E786CD0F616B35873AD',1799414221.1830261,1799414221.1933184,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(5,'long','done',6,1,X'699D6051C12920D8CACB9CEB677F573CD7CE3D4C77035FFC2508127484B7A09F',1799414221.1952903,1799414221.1966744,NULL,'Look.',NULL,NULL);
INSERT INTO "runs" VALUES(6,'after','done',3,1,X'E435EA4901D4F62612D8F9CDE1E27186AF2DB061BEE9885624DEB147862B119C',1799414221.2035353,1799414221.2081888,NULL,'And?',NULL,NULL);
INSERT INTO "runs" VALUES(7,'compacted','paused',17,1,X'347A2A71AAF46E19865FB8CB80361E27AB6A028BD26AB734A054BDAC1450C049',1799414221.2178729,1799414221.2303085,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(8,'paused','paused',6,1,X'ECACEF690C412D55613F999612FE6324ACE73DCD9A8B1382FC6C623CDA8340AD',1799414221.2336447,1799414221.2368093,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(9,'approved','ready',5,1,X'9D2C58E3EDF1A3B263B6FA51662B50849B4C49C50E58B0EFD0580721E27A8163',1799414221.2415829,1799414221.4266157,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(10,'denied','ready',5,1,X'4C0524C925F5323DAA96E72805FEB597A9A96762E35E4F74F23FB243A533335F',1799414221.4395931,1799414221.6011388,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(11,'killed','running',7,1,X'5346EA55E3B247F57D7D439AC7148CDB979A9E504B6F73040A96C969D397231B',1799414221.6148062,1799414221.7979271,NULL,'Go.',NULL,NULL);
INSERT INTO "runs" VALUES(12,'named','running',13,1,X'471A2551A826CF61F87C0BA042FF4D42664DD7A9BEA4A6B511D66E3B506D2E23',1799414221.8059657,1799414222.0048738,NULL,'',NULL,NULL);
INSERT INTO "runs" VALUES(13,'064dc6bb9b01ea591b050eeb','done',5,1,X'D0008AB615F947F6A4E125359D7E4644FE5552EDF83F3BB58846707A0E4F1E06',1799414222.0139558,1799414222.0168884,'bo','',NULL,'toolbox-e02eb0bdea48ccdb350ea2fc');
INSERT INTO "runs" VALUES(14,'ff209ef2fe5f078784cee78d','done',5,1,X'0C83979DFE2B213694929C9B948E063E11CC709552832DF999E3B1C0EE81BF15',1799414222.0193088,1799414222.0216355,'bo','',NULL,'toolbox-e02eb0bdea48ccdb350ea2fc');
INSERT INTO "runs" VALUES(15,'bfdb572e67253fcf7aa31fb3','running',4,1,X'A9E767D8D20802D0CCCFFCBC1301A1374B47E028EEED67CA2303236AF667374D',1799414222.1878686,1799414222.188467,'bo','',NULL,'toolbox-e02eb0bdea48ccdb350ea2fc');
INSERT INTO "runs" VALUES(16,'79dada355e7fa05cb824c5a9','done',5,1,X'D3625A8185B25CE9BD3D2E29864F58B72AFADAA84AC00CE46E4A637439BC59BD',1799414222.1950731,1799414222.19596,'reader','',NULL,'toolbox-f734aaea6d3e2eea04700526');
INSERT INTO "runs" VALUES(17,'mcp-2aae268793d4-5d1071de6ddef7bbb45b2b74-195dd5e762ef','paused',4,1,X'D511783B5CB08F6694E45450B794E3328CC674888A87FB352255ACE3E7446FE9',1799414223.1760538,1799414223.1768889,NULL,'',NULL,'mcp-2aae268793d4');
INSERT INTO "runs" VALUES(18,'mcp-2aae268793d4-b04825b0f3818e0e81a74685-dc4e0cb2b773','ready',5,1,X'A661B9143C3FFC82D177B8EC53BF3CB80E8F259231FEE92F1E8AA63E2C049BF7',1799414223.1805892,1799414223.3810775,NULL,'',NULL,'mcp-2aae268793d4');
INSERT INTO "runs" VALUES(19,'mcp-2aae268793d4-f6c5f503f1b4541a6eed7fa0-6e86e93784b5','done',5,1,X'A3FA035D88D93FD297008B49E5C3ACF7BC65FD27A0FC3C556A6F3A46E0D97D21',1799414223.3952637,1799414223.3992345,NULL,'',NULL,'mcp-2aae268793d4');
INSERT INTO "runs" VALUES(20,'mcp-2aae268793d4-285a9d30d8a4f3c2608ed65b-a83804ecd014','running',4,1,X'C3B42226323AA93E9B35066374DE009A1A0B55CA901B27AD2F3CDEE54A49BB30',1799414223.4012473,1799414223.4016318,NULL,'',NULL,'mcp-2aae268793d4');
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
INSERT INTO "starts" VALUES('b8bc0b84ff0cebd66b7f7403a2bb2edc',7846809421.155117);
CREATE TABLE totals (bucket TEXT PRIMARY KEY, amount TEXT NOT NULL) WITHOUT ROWID
;
CREATE TABLE wholes (
    run INTEGER NOT NULL, call_id TEXT NOT NULL, part INTEGER NOT NULL, size INTEGER NOT NULL,
    salt BLOB NOT NULL, hash BLOB NOT NULL, body BLOB NOT NULL, PRIMARY KEY (run, call_id, part)
);
INSERT INTO "wholes" VALUES(5,'page',0,689,X'E7A5C1F3BA3787F6DCD60C24342C3D42',X'303EF8C546AD9EE7028D865CA39519A89D7203980D1C0342E61D96696156CD4F',X'3020312032203320342035203620372038203920313020313120313220313320313420313520313620313720313820313920323020323120323220323320323420323520323620323720323820323920333020333120333220333320333420333520333620333720333820333920343020343120343220343320343420343520343620343720343820343920353020353120353220353320353420353520353620353720353820353920363020363120363220363320363420363520363620363720363820363920373020373120373220373320373420373520373620373720373820373920383020383120383220383320383420383520383620383720383820383920393020393120393220393320393420393520393620393720393820393920313030203130312031303220313033203130342031303520313036203130372031303820313039203131302031313120313132203131332031313420313135203131362031313720313138203131392031323020313231203132322031323320313234203132352031323620313237203132382031323920313330203133312031333220313333203133342031333520313336203133372031333820313339203134302031343120313432203134332031343420313435203134362031343720313438203134392031353020313531203135322031353320313534203135352031353620313537203135382031353920313630203136312031363220313633203136342031363520313636203136372031363820313639203137302031373120313732203137332031373420313735203137362031373720313738203137392031383020313831203138322031383320313834203138352031383620313837203138382031383920313930203139312031393220313933203139342031393520313936203139372031393820313939');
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
