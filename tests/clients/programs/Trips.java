import java.io.PrintStream;
import java.math.BigDecimal;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.LocalDate;
import java.util.StringJoiner;

public class Trips {
    public static void main(String[] arguments) throws Exception {
        var out = new PrintStream(System.out, true, "UTF-8");
        var user = System.getenv("PGUSER");
        var url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/pivot?prepareThreshold=-1";
        try (var db = DriverManager.getConnection(url, user, System.getenv("PGPASSWORD"))) {
            db.setAutoCommit(false);
            var insert = db.prepareStatement("INSERT INTO trips (id, city, km, day) VALUES (?, ?, ?, ?)");
            insert.setInt(1, 4);
            insert.setString(2, "it's");
            insert.setBigDecimal(3, new BigDecimal("0.1"));
            insert.setObject(4, LocalDate.of(1999, 12, 31));
            insert.addBatch();
            insert.executeBatch();
            db.commit();

            var query = db.prepareStatement("SELECT * FROM trips WHERE id % ? = 0 ORDER BY id");
            query.setInt(1, 2);
            query.setFetchSize(1);
            for (var row = query.executeQuery(); row.next(); ) {
                out.println(row.getInt(1) + " " + row.getString(2) + " " + row.getBigDecimal(3) + " " + row.getDate(4));
            }

            var columns = new StringJoiner(" ");
            for (var column = db.getMetaData().getColumns(null, "main", "trips", "%"); column.next(); ) {
                columns.add(column.getString("COLUMN_NAME") + ":" + column.getString("TYPE_NAME"));
            }
            out.println(columns);

            try {
                db.createStatement().execute("TABLE absent");
            } catch (SQLException error) {
                out.println(error.getSQLState());
            }
        }
    }
}
