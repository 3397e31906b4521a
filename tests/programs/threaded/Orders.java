import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;

/** Totals the lines of `input` on three threads, for long enough that the JIT compiles it. */
public class Orders {
    static long score(String line) {
        long score = 0;
        for (int at = 0; at < line.length(); at++) score = score * 31 + line.charAt(at);
        return score & 0xffff;
    }

    public static void main(String[] arguments) throws Exception {
        List<String> lines = Files.readAllLines(Path.of("input"));
        ConcurrentHashMap<Long, Long> totals = new ConcurrentHashMap<>();
        ExecutorService pool = Executors.newFixedThreadPool(3);
        for (int round = 0; round < 30; round++)
            pool.execute(new Runnable() {
                public void run() {
                    long total = 0;
                    for (String line : lines) total += score(line.concat("!"));
                    synchronized (totals) { totals.put(total % 7, totals.getOrDefault(total % 7, 0L) + total); }
                }
            });
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.HOURS);
        System.out.println(totals);
    }
}
