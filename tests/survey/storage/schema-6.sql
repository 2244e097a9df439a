-- A dump of a database of schema version 6: a balanced room with two simulated students. Never edit it.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('6');
CREATE TABLE answers (
	study TEXT NOT NULL,
	step TEXT NOT NULL,
	shown TEXT NOT NULL,
	answer TEXT NOT NULL,
	number INTEGER NOT NULL,
	moves INTEGER NOT NULL,
	seconds DOUBLE NOT NULL,
	saved_at DOUBLE NOT NULL,
	PRIMARY KEY (study, number, step),
	FOREIGN KEY(study, number) REFERENCES responses (study, number) ON DELETE CASCADE
);
INSERT INTO "answers" VALUES('old','order','[0, 1, 2]','[2, 0, 1]',1,2,9.0,1799412575.3121283);
INSERT INTO "answers" VALUES('old','rating','[1, 0, 2]','[1, 4, 5]',1,3,7.0,1799412575.3160973);
INSERT INTO "answers" VALUES('old','order','[2, 1, 0]','[2, 0, 1]',2,2,9.0,1799412575.3240123);
CREATE TABLE browsers (
	token_hash TEXT NOT NULL,
	study TEXT NOT NULL,
	masked_receipt TEXT NOT NULL,
	number INTEGER NOT NULL,
	PRIMARY KEY (token_hash),
	FOREIGN KEY(study, number) REFERENCES responses (study, number) ON DELETE CASCADE
);
INSERT INTO "browsers" VALUES('0b86ceb3c61345120bcaac9a71cba8cc239e8aecb59cddca3ba149f6c635d822','old','1aadececc5a814163ad1b0d75fde63c3',1);
INSERT INTO "browsers" VALUES('f84f1532d789d75dab6c8a0c3846de072dec39d4322657c6b0966868eb025cd7','old','fc28c0d3e682d9c9f02fa75f07a8c154',2);
CREATE TABLE definitions (
	study TEXT NOT NULL,
	definition TEXT NOT NULL, draft TEXT,
	PRIMARY KEY (study),
	FOREIGN KEY(study) REFERENCES studies (code) ON DELETE CASCADE
);
INSERT INTO "definitions" VALUES('old','{"title": "Simulated answers, invented for a test", "language": "en", "consent": "This survey stores your answers and how long each step took, but no IP address. Taking part is your choice. You can stop at any time, and delete your answers with your receipt code.", "items": [{"name": "Apple", "id": null, "description": "", "picture": "", "weight": 1.0}, {"name": "Fig", "id": null, "description": "", "picture": "", "weight": 1.0}, {"name": "\u62b9\u8336", "id": null, "description": "", "picture": "", "weight": 1.0}], "sets": {"shown": {"items": [], "draw": 3, "design": "balanced"}}, "steps": [{"id": "order", "kind": "sort", "prompt": "Sort these, from the one you like most to the one you like least.", "help": "", "set": "shown", "role": "preference", "shuffle": true, "rounds": 1, "top": "Like most", "bottom": "Like least", "labels": [], "skip": "", "options": [], "optional": false}, {"id": "rating", "kind": "rate", "prompt": "How much do you like each of these?", "help": "", "set": "shown", "role": "preference", "shuffle": true, "rounds": 1, "top": "", "bottom": "", "labels": ["Dislike a lot", "Dislike", "Neutral", "Like", "Like a lot"], "skip": "", "options": [], "optional": false}], "counterbalance": null, "quota": null, "hold_minutes": 30.0, "kiosk": false, "recommendations": false, "panel": null, "flags": {"fast_seconds_per_item": 0.7, "slow_minutes_per_step": 10.0}, "texts": {}}',NULL);
CREATE TABLE deleted_studies (
	lineage TEXT NOT NULL,
	last_number INTEGER NOT NULL,
	withdrawals INTEGER NOT NULL,
	changes INTEGER NOT NULL,
	PRIMARY KEY (lineage)
);
CREATE TABLE design_counts (
	study TEXT NOT NULL,
	counts BLOB NOT NULL,
	PRIMARY KEY (study),
	FOREIGN KEY(study) REFERENCES studies (code) ON DELETE CASCADE
);
INSERT INTO "design_counts" VALUES('old',X'780163626060602201030002A00019');
CREATE TABLE organiser_keys (
	key_hash TEXT NOT NULL,
	name_hash TEXT NOT NULL,
	by_reset BOOLEAN NOT NULL,
	PRIMARY KEY (key_hash)
);
CREATE TABLE response_markers (
	lineage TEXT NOT NULL,
	number INTEGER NOT NULL,
	receipt_digest TEXT NOT NULL,
	duplicate_of TEXT NOT NULL,
	PRIMARY KEY (lineage, number, receipt_digest, duplicate_of)
);
CREATE TABLE responses (
	study TEXT NOT NULL,
	receipt_hash TEXT NOT NULL,
	"plan" TEXT NOT NULL,
	number INTEGER NOT NULL,
	steps_done INTEGER NOT NULL,
	started_at DOUBLE NOT NULL,
	seen_at DOUBLE NOT NULL,
	held_until DOUBLE NOT NULL,
	finished_at DOUBLE,
	panel_id TEXT,
	panel_parameters TEXT, cohort TEXT, cohort_size INTEGER, reserved_at DOUBLE,
	PRIMARY KEY (study, number),
	FOREIGN KEY(study) REFERENCES studies (code) ON DELETE CASCADE
);
INSERT INTO "responses" VALUES('old','667b75ef217c28fe97653403d63d1bbb4542249cf52852dad7f325f5cf34d0b8','[["order", [0, 1, 2]], ["rating", [1, 0, 2]]]',1,2,1799412575.297343,1799412575.3160973,1799414375.3160973,1799412575.3160973,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "responses" VALUES('old','c64828519f90ed9baaad4e0253f05dc989fdec558dc8b3a50b7f785cbc141a46','[["order", [2, 1, 0]], ["rating", [0, 2, 1]]]',2,1,1799412575.3200645,1799412575.3240123,1799414375.3240123,NULL,NULL,NULL,NULL,NULL,1799412575.3240123);
CREATE TABLE "sign_ins" (
	token_hash TEXT NOT NULL,
	key_hash TEXT NOT NULL,
	began_at DOUBLE NOT NULL,
	PRIMARY KEY (token_hash)
);
CREATE TABLE studies (
	code TEXT NOT NULL,
	state TEXT NOT NULL,
	digest TEXT NOT NULL,
	published BOOLEAN NOT NULL,
	simulated BOOLEAN NOT NULL,
	created_at DOUBLE NOT NULL,
	last_number INTEGER NOT NULL,
	withdrawals INTEGER NOT NULL,
	changes INTEGER NOT NULL, stage TEXT, slide TEXT,
	PRIMARY KEY (code)
);
INSERT INTO "studies" VALUES('old','open','6056cbd8b03fb296a31eebb1fa67065540a1e7f9f6d046cdb5a65baeb5f5e6f4',0,1,1799412575.2846198,2,0,6,'rate',NULL);
CREATE TABLE wipes_due (
	id TEXT NOT NULL,
	PRIMARY KEY (id)
);
CREATE UNIQUE INDEX responses_by_receipt ON responses (receipt_hash);
CREATE UNIQUE INDEX responses_by_panel_id ON responses (study, panel_id);
CREATE INDEX responses_by_place ON responses (study, finished_at, held_until);
CREATE INDEX browsers_by_response ON browsers (study, number);
CREATE INDEX responses_by_reservation ON responses (study, reserved_at);
CREATE INDEX responses_by_lower_panel_id ON responses (study, lower(panel_id));
COMMIT;
