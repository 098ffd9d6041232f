-- revision_id:5e83b6f01a7c;
-- prev_revision_id:c0a1d7e4b2f9;

-- It overwrites, so that running it again after a failure adds nothing twice.
insert overwrite `{{cat}}`.`{{schema}}`.countries
values ('DE', 'Europe'), ('FR', 'Europe'), ('NL', 'Europe'), ('US', 'Americas'), ('JP', 'Asia');
