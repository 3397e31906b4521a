# While the guest's sqlite3 is in a transaction, the host's is refused, and no committed row is lost.
# Oracle: QEMU 10.
source "$CASE/lib.sh"
needs RV64_ROOT; needs_host sqlite3
sqlite3 -init /dev/null shop.db 'create table orders(who)'
SYSROOT=$RV64_ROOT start "$RV64_ROOT/usr/bin/sqlite3" -init /dev/null shop.db
send "begin immediate; insert into orders values('guest'); select 'open';"
expect open
sqlite3 -init /dev/null shop.db "insert into orders values('host')" 2>/dev/null && committed=guest,host || committed=guest
send 'commit;'; finish
try sqlite3 -init /dev/null shop.db 'select group_concat(who) from (select who from orders order by 1)'
out_is $committed; out_is guest; status_is 0
