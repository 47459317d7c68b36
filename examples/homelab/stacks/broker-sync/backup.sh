snapshot="/backup/$(date -u +%Y%m%dT%H%M%SZ)"
mkdir "$snapshot"
for item in sync.db fx.db csv-archive; do
  [ ! -e "/data/$item" ] || cp -a "/data/$item" "$snapshot"
done
find /backup -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -r {} +
