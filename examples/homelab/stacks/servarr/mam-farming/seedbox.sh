# The tracker counts seeding only from the address that it last saw, and a home address changes.
curl --fail --silent --show-error --cookie "mam_id=$MAM_ID" https://t.myanonamouse.net/json/dynamicSeedbox.php
