require "active_record"

ActiveRecord::Base.establish_connection(ENV.fetch("DATABASE_URL"))

class Task < ActiveRecord::Base
  self.table_name = "app.task_history"
  self.primary_key = "task_id"
  self.ignored_columns = ["class"] # it would replace Ruby's own method

  scope :by_id, ->(id) { where("app.task_match(task_history, ?)", id) }
  scope :by_ids, ->(ids) { where("app.task_match_many(task_history, ARRAY[?]::uuid[])", ids) }

  def self.retrying(attempts = 5, &work)
    transaction(&work)
  rescue ActiveRecord::SerializationFailure # SQLSTATE 40001
    (attempts -= 1).positive? ? retry : raise
  end
end

# set_status(Task.by_id(id), "RETRIED"), or the same with Task.by_ids(ids)
def set_status(tasks, status)
  Task.retrying { tasks.update_all(status: status) }
end
