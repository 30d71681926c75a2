// For the lists that every command makes and that nearly always hold a few items: allocating them would be a quarter of
// an enqueue's cost.
#pragma once
#include <algorithm>
#include <boost/container/small_vector.hpp>

namespace flotilla {

template <class T, size_t usual>
using Few = boost::container::small_vector<T, usual>;

template <class T>
inline constexpr bool is_few = false;
template <class T, size_t usual>
inline constexpr bool is_few<Few<T, usual>> = true;

template <class T, size_t usual, class Chosen>
void erase_where(Few<T, usual>& list, Chosen chosen) {
    list.erase(std::remove_if(list.begin(), list.end(), chosen), list.end());
}

}  // namespace flotilla
