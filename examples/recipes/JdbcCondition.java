import java.sql.Connection;
import java.sql.SQLException;
import java.util.UUID;

public class JdbcCondition {
    static final String BY_ID = "app.task_match(t, ?)";
    static final String BY_IDS = "app.task_match_many(t, ?)";

    interface Work<T> {
        T run() throws SQLException;
    }

    /** The connection must have auto-commit off. */
    static <T> T retrying(Connection connection, Work<T> work) throws SQLException {
        for (int attempt = 1; ; attempt++) {
            try {
                T result = work.run();
                connection.commit();
                return result;
            } catch (SQLException error) {
                connection.rollback();
                if (!"40001".equals(error.getSQLState()) || attempt == 5) throw error;
            }
        }
    }

    static int setStatus(Connection connection, UUID id, String status) throws SQLException {
        return update(connection, BY_ID, id, status);
    }

    static int setStatuses(Connection connection, UUID[] ids, String status) throws SQLException {
        return update(connection, BY_IDS, connection.createArrayOf("uuid", ids), status);
    }

    private static int update(Connection connection, String which, Object value, String status)
            throws SQLException {
        String sql = "UPDATE app.task_history t SET status = ? WHERE " + which;
        try (var statement = connection.prepareStatement(sql)) {
            statement.setString(1, status);
            statement.setObject(2, value);
            return retrying(connection, statement::executeUpdate);
        }
    }
}
