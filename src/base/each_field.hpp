// Visits the fields of a struct, and of all that it holds, by their fields() lists.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/fact.hpp"

namespace p2pdoctor {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_a<Template<Args...>, Template> = true;

// Calls the first of `visits` that takes (key, T&). What none takes is opened up, and a list's
// items come with the list's key.
template <class... Visits>
struct EachField : Visits... {
  explicit EachField(Visits... visits) : Visits(visits)... {}

  template <class T>
  void operator()(std::string_view key, T& value) {
    if ((offer<Visits>(key, value) || ...)) return;
    if constexpr (is_a<T, std::optional>) {
      if (value) (*this)(key, *value);
    } else if constexpr (is_a<T, std::vector>) {
      for (auto& item : value) (*this)(key, item);
    } else if constexpr (is_a<T, std::map>) {
      for (auto& [name, item] : value) (*this)(key, item);
    } else if constexpr (is_a<T, Fact>) {
      value.edit([&](auto& part) { (*this)(key, part); });
    } else if constexpr (requires { value.fields(*this); }) {
      value.fields(*this);
    }
  }
  void if_present(std::string_view key, auto& value) { (*this)(key, value); }

 private:
  template <class Visit, class T>
  bool offer(std::string_view key, T& value) {
    if constexpr (std::is_invocable_v<Visit&, std::string_view, T&>) Visit::operator()(key, value);
    return std::is_invocable_v<Visit&, std::string_view, T&>;
  }
};

template <class T, class... Visits>
void each_field(T& value, Visits... visits) {
  EachField<Visits...>{visits...}("", value);
}

}  // namespace p2pdoctor
