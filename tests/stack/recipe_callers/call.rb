# Calls active_record_condition.rb for each line, as test_condition_recipes.py describes.
require_relative "../../../examples/recipes/active_record_condition"

$stdout.sync = true
$stdin.each_line do |line|
  form, status, *ids = line.split
  tasks = form == "one" ? Task.by_id(ids[0]) : Task.by_ids(ids)
  changed = set_status(tasks, status)
  # The scopes serve reads too.
  puts tasks.map(&:status) == [status] * changed ? changed : "read something else"
rescue ActiveRecord::StatementInvalid => error
  puts "error #{error.cause.result.error_field(PG::PG_DIAG_SQLSTATE)}"
end
