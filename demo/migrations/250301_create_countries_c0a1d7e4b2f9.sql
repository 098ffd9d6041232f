-- revision_id:c0a1d7e4b2f9;
-- prev_revision_id:;

create table if not exists `{{cat}}`.`{{schema}}`.countries (code string, region string)
using delta
comment 'The sales region of each country';
