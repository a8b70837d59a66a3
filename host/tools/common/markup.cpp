#include "host/tools/common/markup.h"

namespace anygemm::host {
namespace {

constexpr std::string_view kStart = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
)";

constexpr std::string_view kSharedStyle = R"(
:root { color-scheme: light dark; --line: #2f7ed8; --bad: #d6402f; --faint: #8884 }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1, p, li, td { overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin: 1.8rem 0 .5rem }
.verdict { font-size: 1.2rem; font-weight: 600; padding: .8rem 1rem; border-left: .4rem solid }
.verdict.passed { border-color: #2e9e55; background: #2e9e5522 }
.verdict.interrupted { border-color: #d99a1c; background: #d99a1c22 }
.verdict.failed { border-color: var(--bad); background: #d6402f22 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .2rem .8rem .2rem 0; border-bottom: 1px solid var(--faint) }
th { white-space: nowrap }
summary { font-weight: 600; margin: 1.8rem 0 .5rem; cursor: pointer })";

}  // namespace

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (std::string_view("&<>\"'").find(letter) != std::string_view::npos) {
      result += "&#" + std::to_string(static_cast<int>(letter)) + ";";
    } else {
      result += static_cast<unsigned char>(letter) < ' ' && letter != '\n' ? ' ' : letter;
    }
  }
  return result;
}

std::string tagged(const std::string& tag, std::string_view text, const std::string& style) {
  return "<" + tag + (style.empty() ? "" : " class=\"" + style + "\"") + ">" + escaped(text) + "</" + tag +
         ">\n";
}

std::string field_table(const std::vector<std::pair<std::string, std::string>>& fields) {
  std::string html = "<table>\n";
  for (const auto& [label, value] : fields)
    html += "<tr><th>" + escaped(label) + "<td>" + escaped(value) + "\n";
  return html + "</table>\n";
}

std::string page_head(std::string_view title, std::string_view style) {
  return std::string(kStart) + "<title>" + escaped(title) + "</title>\n<style>" + std::string(kSharedStyle) +
         std::string(style) + "</style>\n";
}

}  // namespace anygemm::host
