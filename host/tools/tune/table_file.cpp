#include "host/tools/tune/table_file.h"

#include <span>
#include <stdexcept>
#include <string>

#include "host/core/files.h"
#include "host/tools/common/command.h"

namespace anygemm::host::tune {

namespace fs = std::filesystem;

TableFile::TableFile(const fs::path& chosen, const DeviceOptions& options, const DeviceFacts& facts)
    : path_(chosen.empty() ? tuning_path(facts, options.profile_directory) : chosen),
      is_chosen_(!chosen.empty()),
      facts_(facts) {
  if (path_.empty()) refuse("there is no place for the table; set XDG_CONFIG_HOME");
  if (std::error_code error; !is_chosen_) fs::create_directories(path_.parent_path(), error);
  if (const std::error_code obstacle = obstacle_to_replacing(path_)) {
    refuse("the table " + path_text(path_) + " must be an ordinary file that can be written (" +
           obstacle.message() + ")");
  }
}

StoredTuning TableFile::load() const {
  if (std::error_code error; !fs::exists(path_, error) || fs::is_empty(path_, error)) return {};
  try {
    return load_tuning(path_, facts_);
  } catch (const Error& error) {
    refuse(std::string(error.what()) + "; move it away" + (is_chosen_ ? ", or choose another --output" : ""));
  }
}

// The file is read again, since the user may have edited it during a long search.
TuningTable TableFile::save(TuningTable table, const Journal& journal) const {
  const auto [earlier_text, earlier] = load();
  table.fill_from(earlier);
  for (const auto& [shape, tuned] : table.named_entries()) {
    if (journal.is_banned(candidate_key(shape, tuned.choice))) table.erase(shape);
  }
  const std::string text =
      earlier_text.empty() ? format_tuning(table, facts_) : rewrite_tuning(earlier_text, table);
  if (const std::error_code error = replace_file(path_, {std::as_bytes(std::span(text))}, Durability::synced))
    throw std::runtime_error("the table " + path_text(path_) + " cannot be written (" + error.message() +
                             ")");
  return table;
}

}  // namespace anygemm::host::tune
