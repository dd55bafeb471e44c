import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Scanner;
import java.util.UUID;

/** Calls JdbcCondition.java for each line, as test_condition_recipes.py describes. */
public class Call {
    public static void main(String[] arguments) throws SQLException {
        try (var connection = DriverManager.getConnection("jdbc:" + System.getenv("DATABASE_URL"))) {
            connection.setAutoCommit(false);
            for (var lines = new Scanner(System.in); lines.hasNextLine(); ) {
                String[] words = lines.nextLine().split(" ");
                UUID[] ids = Arrays.stream(words).skip(2).map(UUID::fromString).toArray(UUID[]::new);
                try {
                    System.out.println(words[0].equals("one")
                            ? JdbcCondition.setStatus(connection, ids[0], words[1])
                            : JdbcCondition.setStatuses(connection, ids, words[1]));
                } catch (SQLException error) {
                    System.out.println("error " + error.getSQLState());
                }
            }
        }
    }
}
