// Saves a picture as a PPM file.
#pragma once
#include <array>
#include <fstream>

#include "app.hpp"

namespace app {

// `colour` gives a value's red, green and blue, which are cut off at 0 and 1.
template <class Colour>
void draw(const std::string& path, const std::vector<float>& values, size_t width, Colour colour) {
    std::string pixels;
    for (const float value : values)
        for (const float part : colour(value)) pixels += char(int(255 * std::clamp(part, 0.f, 1.f)));
    std::ofstream file(path, std::ios::binary);
    file << "P6\n" << width << ' ' << values.size() / width << "\n255\n" << pixels << std::flush;
    if (!file) throw std::runtime_error("cannot write " + path + ": " + std::strerror(errno));
    std::printf("The picture is in %s\n", path.c_str());
}

}  // namespace app
