PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE runs (
	seq            INTEGER PRIMARY KEY,
	id             TEXT NOT NULL UNIQUE,
	name           TEXT NOT NULL,
	schedule       TEXT,
	open           INTEGER NOT NULL,
	stop_requested INTEGER NOT NULL DEFAULT 0,
	may_erase      INTEGER NOT NULL DEFAULT 0,
	record         TEXT NOT NULL
);
INSERT INTO runs VALUES(1,'pghfte','first',NULL,0,0,0,'{"id":"pghfte","name":"first","created":"2000-01-01T00:00:03.6Z","config":"/home/me/config.yaml","markets":["sandbox"],"job":{"name":"first","command":["train","1"],"type":["4090"],"on":["sandbox"],"max_price":{"amount":2,"currency":"CNY"},"budget":{"amount":5,"currency":"CNY"},"checkpoint":"out","store":"cloud","every":600000000000,"keep":3,"then":"release","hold":1800000000000,"rent_after":600000000000,"settle":10000000000,"cwd":"/home/me"},"resume":{},"looks":1,"outcome":{"status":0},"closed":"2000-01-01T00:02:18.968369536Z"}');
INSERT INTO runs VALUES(2,'czamx7','shared',NULL,0,0,0,'{"id":"czamx7","name":"shared","created":"2000-01-01T00:02:18.968369536Z","config":"/home/me/config.yaml","sites":["lab"],"job":{"name":"shared","command":["train","1"],"gpus":{"min":2,"max":2},"on":["lab"],"every":600000000000,"keep":3,"hold":1800000000000,"rent_after":600000000000,"settle":10000000000,"cwd":"/home/me"},"resume":{},"looks":0,"outcome":{"status":0},"closed":"2000-01-01T00:03:29.153815388Z"}');
INSERT INTO runs VALUES(3,'rqsrmy','second',NULL,1,0,0,'{"id":"rqsrmy","name":"second","created":"2000-01-01T00:03:32.453815388Z","config":"/home/me/config.yaml","markets":["vast"],"job":{"name":"second","command":["train","9"],"type":["4090"],"on":["vast"],"spot":true,"max_time":3600000000000,"checkpoint":"out","store":"cloud","every":50000000000,"keep":3,"hold":1800000000000,"rent_after":600000000000,"settle":10000000000,"cwd":"/home/me"},"resume":{},"looks":1}');
CREATE TABLE intents (
	run    TEXT NOT NULL REFERENCES runs (id),
	number INTEGER NOT NULL,
	record TEXT NOT NULL,
	PRIMARY KEY (run, number)
);
INSERT INTO intents VALUES('pghfte',1,'{"number":1,"created":"2000-01-01T00:00:03.9Z","account":"sandbox","host":"aaaaaaaaaa","region":"west-B","gpu":"RTX 4090","gpus":1,"memory_mib":24576,"image":"PyTorch/2.10.0/3.12(ubuntu22.04)/12.8","price":{"amount":1.88,"currency":"CNY"},"name":"snipe-pghfte-1","state":"won"}');
INSERT INTO intents VALUES('rqsrmy',1,'{"number":1,"created":"2000-01-01T00:03:32.753815388Z","account":"vast","host":"1","region":"US","gpu":"RTX 4090","gpus":1,"memory_mib":24564,"image":"pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime","price":{"amount":0.26,"currency":"USD"},"extra":{"amount":0.01,"currency":"USD"},"min_bid":{"amount":0.2,"currency":"USD"},"name":"snipe-rqsrmy-1","state":"won"}');
CREATE TABLE claims (
	run    TEXT NOT NULL REFERENCES runs (id),
	number INTEGER NOT NULL,
	record TEXT NOT NULL,
	PRIMARY KEY (run, number)
);
INSERT INTO claims VALUES('czamx7',1,'{"number":1,"account":"lab","host":"gpu01","state":"over","since":"2000-01-01T00:03:29.153815388Z","dir":"/home/me/gpu01","sent":true,"go":true,"won":true,"events_read":951}');
CREATE TABLE attempts (
	run     TEXT NOT NULL REFERENCES runs (id),
	number  INTEGER NOT NULL,
	record  TEXT NOT NULL,
	PRIMARY KEY (run, number)
);
INSERT INTO attempts VALUES('pghfte',1,'{"number":1,"phase":"closed","account":"sandbox","instance":"aaaaaaaaaa-5eed0001","host":"aaaaaaaaaa","region":"west-B","gpu":"RTX 4090","gpus":1,"memory_mib":24576,"image":"PyTorch/2.10.0/3.12(ubuntu22.04)/12.8","price":{"amount":1.88,"currency":"CNY"},"ownership":"created","began":"2000-01-01T00:00:03.9Z","ended":"2000-01-01T08:02:09.446147315+08:00","ssh":"ssh -p 30001 root@127.0.0.1","dir":"/home/me/aaaaaaaaaa-5eed0001/autodl-tmp","boot":"1","started_at":"2000-01-01T08:00:25.05+08:00","startup":62390334034,"saves":1,"save_time":2400000000,"unsaved_since":"2000-01-01T00:02:06.590334034Z","self_stopping":true,"outlived":true,"events_read":834,"go":true,"job_started":true,"last_checkpoint":"2000-01-01T00:02:08.990334034Z","result":{"ending":"exited","exit_code":0,"seconds":60},"release":true,"guarded_until":"2000-01-01T02:41:40.421387703Z","backstop":true}');
INSERT INTO attempts VALUES('czamx7',1,'{"number":1,"phase":"closed","account":"lab","claim":1,"instance":"gpu01","host":"gpu01","region":"","gpu":"RTX 4090","gpus":2,"memory_mib":0,"price":{"amount":0,"currency":""},"ownership":"shared","began":"2000-01-01T00:02:28.968369536Z","ended":"2000-01-01T00:03:28.968369536Z","ssh":"ssh gpu01","dir":"/home/me/gpu01","unsaved_since":"2000-01-01T00:02:28.968369536Z","events_read":951,"job_started":true,"result":{"ending":"exited","exit_code":0,"seconds":60}}');
INSERT INTO attempts VALUES('rqsrmy',1,'{"number":1,"phase":"running","account":"vast","instance":"7000001","host":"1","region":"US","gpu":"RTX 4090","gpus":1,"memory_mib":24564,"image":"pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime","price":{"amount":0.26,"currency":"USD"},"extra":{"amount":0.01,"currency":"USD"},"min_bid":{"amount":0.2,"currency":"USD"},"ownership":"created","began":"2000-01-01T00:03:32.753815388Z","ssh":"ssh -p 30002 root@127.0.0.1 -i /home/me/state/id_ed25519","dir":"/home/me/7000001","boot":"2","wakes":true,"key_installed":true,"bid_at":"2000-01-01T00:03:32.753815388Z","ceiling":{"amount":0.52,"currency":"USD"},"startup":32702593343,"saves":1,"save_time":2400000000,"unsaved_since":"2000-01-01T00:05:08.056408731Z","self_stopping":true,"outlived":true,"events_read":662,"go":true,"job_started":true,"last_checkpoint":"2000-01-01T00:05:10.456408731Z"}');
CREATE TABLE events (
	seq    INTEGER PRIMARY KEY,
	run    TEXT NOT NULL REFERENCES runs (id),
	type   TEXT NOT NULL,
	record TEXT NOT NULL
);
INSERT INTO events VALUES(1,'pghfte','notice','{"time":"2000-01-01T00:00:03.6Z","run":"pghfte","type":"notice","code":"hunting","fields":{"account":"sandbox","gpus":"1","models":"RTX 4090","run":"first"},"message":"Run first: hunting 1 × RTX 4090 on sandbox"}');
INSERT INTO events VALUES(2,'pghfte','notice','{"time":"2000-01-01T00:00:03.6Z","run":"pghfte","type":"notice","code":"limit_now","fields":{"limit":"¥2.00"},"message":"The limit is now ¥2.00 per GPU-hour"}');
INSERT INTO events VALUES(3,'pghfte','notice','{"time":"2000-01-01T00:00:03.6Z","run":"pghfte","type":"notice","code":"stay_awake","message":"Keep this computer awake until the job ends: bringing results home and releasing need it. The machine stops without it."}');
INSERT INTO events VALUES(4,'pghfte','poll','{"time":"2000-01-01T00:00:04.2Z","run":"pghfte","type":"poll","account":"sandbox","look":1,"next_in_seconds":0,"stock":[{"gpu":"RTX 4090","idle":4,"price":1.88,"currency":"CNY"}]}');
INSERT INTO events VALUES(5,'pghfte','ordered','{"time":"2000-01-01T00:00:04.2Z","run":"pghfte","attempt":1,"type":"ordered","account":"sandbox","instance":"aaaaaaaaaa-5eed0001","region":"west-B","gpu":"RTX 4090","gpus":1,"price":1.88,"currency":"CNY","image":"PyTorch/2.10.0/3.12(ubuntu22.04)/12.8"}');
INSERT INTO events VALUES(6,'pghfte','notice','{"time":"2000-01-01T00:00:31.611111108Z","run":"pghfte","type":"notice","code":"waiting_for_budget","fields":{"account":"sandbox","rate":"10","wait":"29s"},"message":"Waiting 29s to stay within 10 requests a minute on sandbox"}');
INSERT INTO events VALUES(7,'pghfte','acquired','{"time":"2000-01-01T00:01:01.300111108Z","run":"pghfte","attempt":1,"type":"acquired","account":"sandbox","instance":"aaaaaaaaaa-5eed0001","region":"west-B","gpu":"RTX 4090","gpus":1,"price":1.88,"currency":"CNY","ssh":"ssh -p 30001 root@127.0.0.1"}');
INSERT INTO events VALUES(8,'pghfte','verified','{"time":"2000-01-01T00:01:01.300111108Z","run":"pghfte","attempt":1,"type":"verified","source":"nvidia-smi","cards":[{"index":0,"name":"Simulated RTX 4090","memory_total_mib":24564,"memory_used_mib":1,"memory_free_mib":null,"load_percent":null,"temperature_c":null,"power_w":null}],"devices":"0"}');
INSERT INTO events VALUES(9,'pghfte','started','{"time":"2000-01-01T00:01:06.290334034Z","run":"pghfte","attempt":1,"type":"started","dir":"/home/me/aaaaaaaaaa-5eed0001/autodl-tmp","devices":"0"}');
INSERT INTO events VALUES(10,'pghfte','checkpoint','{"time":"2000-01-01T00:02:08.990334034Z","run":"pghfte","attempt":1,"type":"checkpoint","generation":1,"files":1,"bytes":1,"sent_bytes":1,"final":true,"seconds":2.4}');
INSERT INTO events VALUES(11,'pghfte','finished','{"time":"2000-01-01T00:02:09.290334034Z","run":"pghfte","attempt":1,"type":"finished","ending":"exited","exit_code":0,"seconds":60}');
INSERT INTO events VALUES(12,'pghfte','stopped','{"time":"2000-01-01T00:02:18.968369536Z","run":"pghfte","attempt":1,"type":"stopped","instance":"aaaaaaaaaa-5eed0001","released":true,"seconds":125.546,"cost":0.07,"currency":"CNY"}');
INSERT INTO events VALUES(13,'czamx7','notice','{"time":"2000-01-01T00:02:18.968369536Z","run":"czamx7","type":"notice","code":"waiting_at_sites","fields":{"accounts":"lab","gpus":"2","run":"shared"},"message":"Run shared: waiting for 2 GPU(s) on lab"}');
INSERT INTO events VALUES(14,'czamx7','waiting','{"time":"2000-01-01T00:02:18.968369536Z","run":"czamx7","type":"waiting","account":"lab","host":"gpu01","idle":2,"need":2,"ahead":0}');
INSERT INTO events VALUES(15,'czamx7','acquired','{"time":"2000-01-01T00:02:28.968369536Z","run":"czamx7","attempt":1,"type":"acquired","account":"lab","instance":"gpu01","gpu":"RTX 4090","gpus":2,"ssh":"ssh gpu01","devices":"0,1"}');
INSERT INTO events VALUES(16,'czamx7','verified','{"time":"2000-01-01T00:02:28.968369536Z","run":"czamx7","attempt":1,"type":"verified","source":"nvidia-smi","cards":[{"index":0,"name":"RTX 4090","memory_total_mib":24564,"memory_used_mib":1,"memory_free_mib":null,"load_percent":null,"temperature_c":null,"power_w":null},{"index":1,"name":"RTX 4090","memory_total_mib":24564,"memory_used_mib":1,"memory_free_mib":null,"load_percent":null,"temperature_c":null,"power_w":null}],"devices":"0,1","host":"gpu01"}');
INSERT INTO events VALUES(17,'czamx7','started','{"time":"2000-01-01T00:02:28.968369536Z","run":"czamx7","attempt":1,"type":"started","dir":"/home/me/gpu01","devices":"0,1"}');
INSERT INTO events VALUES(18,'czamx7','finished','{"time":"2000-01-01T00:03:28.968369536Z","run":"czamx7","attempt":1,"type":"finished","ending":"exited","exit_code":0,"seconds":60}');
INSERT INTO events VALUES(19,'rqsrmy','notice','{"time":"2000-01-01T00:03:32.453815388Z","run":"rqsrmy","type":"notice","code":"hunting","fields":{"account":"vast","gpus":"1","models":"RTX 4090","run":"second"},"message":"Run second: hunting 1 × RTX 4090 on vast"}');
INSERT INTO events VALUES(20,'rqsrmy','notice','{"time":"2000-01-01T00:03:32.453815388Z","run":"rqsrmy","type":"notice","code":"bids_by_tariff","fields":{"account":"vast","name":"spot"},"message":"Bidding on vast by the tariff spot. Keep this computer awake: only a running snipe changes the bid or rents again after a loss."}');
INSERT INTO events VALUES(21,'rqsrmy','poll','{"time":"2000-01-01T00:03:33.053815388Z","run":"rqsrmy","type":"poll","account":"vast","look":1,"next_in_seconds":0,"stock":[{"gpu":"RTX 4090","idle":2,"price":0.2,"currency":"USD"}]}');
INSERT INTO events VALUES(22,'rqsrmy','ordered','{"time":"2000-01-01T00:03:33.053815388Z","run":"rqsrmy","attempt":1,"type":"ordered","account":"vast","instance":"7000001","region":"US","gpu":"RTX 4090","gpus":1,"price":0.26,"currency":"USD","spot":true,"image":"pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime"}');
INSERT INTO events VALUES(23,'rqsrmy','acquired','{"time":"2000-01-01T00:04:00.464926496Z","run":"rqsrmy","attempt":1,"type":"acquired","account":"vast","instance":"7000001","region":"US","gpu":"RTX 4090","gpus":1,"price":0.26,"currency":"USD","spot":true,"ssh":"ssh -p 30002 root@127.0.0.1 -i /home/me/state/id_ed25519"}');
INSERT INTO events VALUES(24,'rqsrmy','verified','{"time":"2000-01-01T00:04:03.045158731Z","run":"rqsrmy","attempt":1,"type":"verified","source":"nvidia-smi","cards":[{"index":0,"name":"Simulated RTX 4090","memory_total_mib":24564,"memory_used_mib":1,"memory_free_mib":null,"load_percent":null,"temperature_c":null,"power_w":null}],"devices":"0"}');
INSERT INTO events VALUES(25,'rqsrmy','started','{"time":"2000-01-01T00:04:05.456408731Z","run":"rqsrmy","attempt":1,"type":"started","dir":"/home/me/7000001","devices":"0"}');
INSERT INTO events VALUES(26,'rqsrmy','checkpoint','{"time":"2000-01-01T00:05:10.456408731Z","run":"rqsrmy","attempt":1,"type":"checkpoint","generation":1,"files":1,"bytes":1,"sent_bytes":1,"final":false,"seconds":2.4}');
CREATE TABLE sends (account TEXT NOT NULL, at_ms INTEGER NOT NULL);
CREATE TABLE waiters (account TEXT NOT NULL, rank INTEGER NOT NULL, until_ms INTEGER NOT NULL, PRIMARY KEY (account, rank));
CREATE TABLE host_keys (account TEXT NOT NULL, instance TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (account, instance));
CREATE TABLE marks (key TEXT PRIMARY KEY, at_ms INTEGER NOT NULL);
INSERT INTO marks VALUES('history/pruned',946684803900);
CREATE TABLE cache (key TEXT PRIMARY KEY, at_ms INTEGER NOT NULL, value BLOB NOT NULL);
CREATE TABLE history (
	account    TEXT NOT NULL,
	gpu        TEXT NOT NULL,
	spot       INTEGER NOT NULL,
	start_s    INTEGER NOT NULL,
	looks      INTEGER NOT NULL,
	stocked    INTEGER NOT NULL,
	idle_sum   INTEGER NOT NULL,
	priced     INTEGER NOT NULL,
	price_low  INTEGER NOT NULL,
	price_high INTEGER NOT NULL,
	price_sum  INTEGER NOT NULL,
	currency   TEXT NOT NULL,
	PRIMARY KEY (account, gpu, spot, start_s)
) WITHOUT ROWID;
INSERT INTO history VALUES('sandbox','RTX 4090',0,946684800,1,1,4,1,1880000,1880000,1880000,'CNY');
INSERT INTO history VALUES('vast','RTX 4090',1,946684800,1,1,2,1,200000,200000,200000,'USD');
CREATE INDEX runs_by_name ON runs (name);
CREATE INDEX runs_by_schedule ON runs (schedule) WHERE schedule IS NOT NULL;
CREATE INDEX open_runs ON runs (open);
CREATE INDEX events_by_run ON events (run, type);
COMMIT;
