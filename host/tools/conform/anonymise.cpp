#include "host/tools/conform/anonymise.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>

#include "host/core/files.h"
#include "host/core/text.h"

#ifndef _WIN32
#include <pwd.h>
#include <unistd.h>
#endif

namespace anygemm::host::conform {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
// A name of this length is replaced inside a word too. A shorter one would be found in too many.
constexpr size_t kDistinctiveLength = 6;

// In lower case, the longest first.
using Words = std::vector<std::string>;

struct Identity {
  Words names;
  Words folders;
};

void add(Words& words, std::string_view text) {
  std::string word = ascii_lower_case(std::string(trimmed(text)));
  if (!word.empty()) words.push_back(word);
  // As the supervisor keeps a driver's output.
  const auto is_not_ascii = [](unsigned char letter) { return letter > '~'; };
  std::ranges::replace_if(word, is_not_ascii, ' ');
  if (!trimmed(word).empty()) words.emplace_back(trimmed(word));
  std::ranges::sort(words, std::greater(), &std::string::size);
}

Identity own_identity() {
  Identity own;
  const auto add_name = [&](std::string_view name) {
    add(own.names, name);
    // A host is also named without its domain, and a person by a part of the full name. Initials and numbers
    // are no names.
    for (const std::string_view part : parts_of(name, ". ,")) {
      if (part.size() > 2 && !number_in<uint64_t>(part)) add(own.names, part);
    }
  };
  const auto add_folder = [&](const std::filesystem::path& folder) {
    if (folder.has_relative_path()) add(own.folders, path_text(folder));
  };
  for (const char* variable : {"USER", "LOGNAME", "SUDO_USER", "USERNAME", "HOSTNAME", "COMPUTERNAME",
                               "USERDOMAIN", "USERDNSDOMAIN"})
    add_name(environment_variable(variable));
  for (const char* variable : {"HOME", "USERPROFILE"}) {
    const std::string home = environment_variable(variable);
    if (home.size() > 1) add(own.folders, home);
    add_name(home.substr(home.find_last_of("/\\") + 1));
  }
  std::error_code ignored;
  add_folder(std::filesystem::current_path(ignored));
#ifndef _WIN32
  std::array<char, 256> host{};
  if (gethostname(host.data(), host.size() - 1) == 0) add_name(host.data());
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the supervisor has one thread.
  if (const passwd* user = getpwuid(getuid())) {
    add_name(user->pw_name);
    add_name(user->pw_gecos);
    add_folder(user->pw_dir);
  }
#endif
  return own;
}

bool is_alphanumeric(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
}

// The functions below take the rest of a text in lower case, and give the length of what it starts with.

size_t uuid_length(std::string_view rest) {
  if (!is_alphanumeric(rest.front())) return 0;
  const std::string_view run =
      rest.substr(0, rest.find_first_not_of("0123456789abcdef-:", rest.starts_with("0x") ? 2 : 0));
  const std::string_view uuid = run.substr(0, run.find_last_not_of("-:") + 1);
  return std::ranges::count_if(uuid, is_alphanumeric) >= 32 ? uuid.size() : 0;
}

// A folder's name may hold spaces, so a path goes on to the last separator before the phrase ends or another
// path starts. This user's own folders may hold any letter.
size_t path_length(std::string_view rest, const Words& folders) {
  const auto own =
      std::ranges::find_if(folders, [&](const std::string& folder) { return rest.starts_with(folder); });
  const bool has_drive = rest.substr(1).starts_with(":\\") || rest.substr(1).starts_with(":/");
  const bool is_path = has_drive || rest.starts_with('/') || rest.starts_with("~/") ||
                       rest.starts_with("./") || rest.starts_with("../") || rest.starts_with("\\\\");
  if (own == folders.end() && (!is_path || rest.starts_with("/ "))) return 0;
  const size_t start = own != folders.end() ? own->size() : (has_drive ? 2 : 0);
  std::string_view phrase = rest.substr(0, rest.find_first_of("\n\":;,()[]<>", start));
  phrase = phrase.substr(0, phrase.find(" /", start));
  const size_t separator = phrase.find_last_of("/\\");
  const size_t last_part = separator == kNowhere ? start : std::max(start, separator);
  return std::min(phrase.find_first_of(" '`", last_part), phrase.size());
}

size_t name_length(std::string_view rest, bool starts_word, const Words& names) {
  for (const std::string& name : names) {
    if (!rest.starts_with(name)) continue;
    const bool ends_word = rest.size() == name.size() || !is_alphanumeric(rest[name.size()]);
    if (name.size() >= kDistinctiveLength || (starts_word && ends_word)) return name.size();
  }
  return 0;
}

// The length of the name that ends a path, if that is a library's or a source file's, which a reader needs.
size_t file_name_length(std::string_view path) {
  const std::string_view name = path.substr(path.find_last_of("/\\") + 1);
  constexpr std::array kEndings{".so", ".dll", ".json", ".c", ".cpp", ".h"};
  const auto ends_it = [&](const char* ending) { return name.ends_with(ending); };
  return std::ranges::any_of(kEndings, ends_it) || name.find(".so.") != kNowhere ? name.size() : 0;
}

// In one pass, so that a user called "user" or "path" is not found in what was put in.
void clean(std::string& text, const Identity& own) {
  const std::string lower = ascii_lower_case(text);
  std::string cleaned;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = std::string_view(lower).substr(at);
    const bool starts_word = at == 0 || !is_alphanumeric(lower[at - 1]);
    if (const size_t path = starts_word ? path_length(rest, own.folders) : 0; path != 0) {
      const size_t file = file_name_length(rest.substr(0, path));
      cleaned += file != 0 ? "<folder>/" : "<path>";
      at += std::max<size_t>(path - file, 1);
    } else if (const size_t uuid = starts_word ? uuid_length(rest) : 0; uuid != 0) {
      cleaned += "<uuid>";
      at += uuid;
    } else if (const size_t name = name_length(rest, starts_word, own.names); name != 0) {
      cleaned += "<name>";
      at += name;
    } else {
      cleaned += text[at++];
    }
  }
  text = cleaned;
}

}  // namespace

void anonymise(Report& report) {
  const Identity own = own_identity();
  // A computer or an account that is named after its GPU must not cost the report the GPU's name.
  const Identity nameless{.folders = own.folders};
  for (DeviceReport& results : report.devices) {
    clean(results.device.facts.name, nameless);
    clean(results.device.driver_name, nameless);
    clean(results.device.facts.driver_info, own);
    clean(results.fault, own);
    // Without a mask, the command that repeats a case holds only its id and numbers.
    for (CaseResult& result : results.cases) clean(result.message, own);
    for (SpeedResult& result : results.speed) {
      clean(result.message, own);
      clean(result.no_peer, own);
      if (result.peer) clean(result.peer->version, own);
    }
  }
}

}  // namespace anygemm::host::conform
