// @ check
inline void check(cudaError_t error)
{
    if (error != cudaSuccess) throw error;
}

// @ require
inline void require(bool holds, const char* message)
{
    if (holds) return;
    fprintf(stderr, "error: %s\n", message);
    throw cudaErrorInvalidValue;
}

// @ Int require
// An integer whose arithmetic stops the program where C++'s would be undefined.
struct Int {
    i64 value;

    explicit Int(i64 value) : value(value) {}
    operator i64() const { return value; }

    template <class T> Int operator+(T other) const
    {
        i64 b = other;
        return exact(b < 0 ? value >= LLONG_MIN - b : value <= LLONG_MAX - b, (u64)value + (u64)b);
    }

    template <class T> Int operator-(T other) const
    {
        i64 b = other;
        return exact(b < 0 ? value <= LLONG_MAX + b : value >= LLONG_MIN + b, (u64)value - (u64)b);
    }

    template <class T> Int operator*(T other) const
    {
        i64 b = other, product = (u64)value * (u64)b;
        return exact(b == -1 ? value != LLONG_MIN : b == 0 || product / b == value, product);
    }

    template <class T> Int operator/(T other) const
    {
        i64 b = other;
        require(b != 0, "the host computed a division by zero");
        return b == -1 ? *this * b : Int(value / b);
    }

    template <class T> Int operator%(T other) const { return *this - *this / other * other; }

    static Int exact(bool fits, u64 bits)
    {
        require(fits, "the host computed an integer of more than 64 bits");
        return Int(bits);
    }
};

// @ floor_divide Int
inline i64 floor_divide(i64 a, i64 b) { return Int(a) / b - (Int(a) % b != 0 && (a < 0) != (b < 0)); }

// @ floor_modulo Int
inline i64 floor_modulo(i64 a, i64 b)
{
    i64 rest = Int(a) % b;
    return rest != 0 && (a < 0) != (b < 0) ? rest + b : rest;
}

// @ floor_fmod
inline double floor_fmod(double a, double b) { return a - floor(a / b) * b; }

// @ power Int
inline i64 power(i64 base, i64 exponent)
{
    require(exponent >= 0, "the host raised an integer to a negative power");
    Int result(1);
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2 == 1) result = result * base;
        if (exponent > 1) base = Int(base) * base;
    }
    return result;
}

// @ magnitude Int
inline i64 magnitude(i64 a) { return Int(a) * (a < 0 ? -1 : 1); }

// @ least
inline i64 least(i64 a, i64 b) { return a < b ? a : b; }

// @ greatest
inline i64 greatest(i64 a, i64 b) { return a > b ? a : b; }

// @ shift_amount require
inline int shift_amount(i64 bits)
{
    require(bits >= 0 && bits < 64, "the host shifted by a negative amount, or by 64 bits or more");
    return (int)bits;
}

// @ truncated
inline i64 truncated(double x) { return x != x ? 0 : x >= 0x1p63 ? LLONG_MAX : x <= -0x1p63 ? LLONG_MIN : (i64)x; }

// @ widened
inline double2 widened(float2 z) { return make_double2(z.x, z.y); }

// @ narrowed
inline float2 narrowed(double2 z) { return make_float2((float)z.x, (float)z.y); }

// @ is_nonzero
inline bool is_nonzero(double2 z) { return z.x != 0 || z.y != 0; }

// @ bytes_of Int
template <class T> size_t bytes_of(i64 length)
{
    require(length >= 0, "the host computed a negative length");
    return Int(length) * sizeof(T);
}

// @ Buffer bytes_of check
// Memory on the device, which is freed when the function returns.
template <class T> struct Buffer {
    cudaStream_t stream;
    T* data = nullptr;
    size_t size = 0;

    void allocate(i64 length)
    {
        if (bytes_of<T>(length) == size) return;
        release();
        if (length > 0) check(cudaMallocAsync((void**)&data, bytes_of<T>(length), stream));
        size = bytes_of<T>(length);
    }

    void release()
    {
        if (data) cudaFreeAsync(data, stream);
        data = nullptr;
    }

    ~Buffer() { release(); }
};

// @ fetch check
// Waits for the device.
template <class T> T fetch(cudaStream_t stream, const T* from)
{
    T value;
    check(cudaMemcpyAsync(&value, from, sizeof(T), cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    return value;
}

// @ put check
// A copy from pageable memory has read its source when it returns.
template <class T> void put(cudaStream_t stream, T* to, T value)
{
    check(cudaMemcpyAsync(to, &value, sizeof(T), cudaMemcpyHostToDevice, stream));
}

// @ zero bytes_of check
template <class T> void zero(cudaStream_t stream, T* to, i64 length)
{
    if (length != 0) check(cudaMemsetAsync(to, 0, bytes_of<T>(length), stream));
}

// @ copy bytes_of check
template <class T> void copy(cudaStream_t stream, T* to, const T* from, i64 length)
{
    if (length != 0) check(cudaMemcpyAsync(to, from, bytes_of<T>(length), cudaMemcpyDeviceToDevice, stream));
}

// @ Extent
struct Extent {
    i64 x, y = 1, z = 1;
};

// @ launch Extent check
// Does nothing if the grid or the block is empty.
template <bool Cooperative = false, class... Parameters, class... Arguments>
void launch(cudaStream_t stream, void (*kernel)(Parameters...), Extent grid, Extent block, i64 shared_bytes,
    Arguments... arguments)
{
    const i64 sizes[] = {grid.x, grid.y, grid.z, block.x, block.y, block.z};
    for (i64 size : sizes) {
        if (size <= 0) return;
    }
    for (i64 size : sizes) {
        if (size > INT_MAX || shared_bytes < 0 || shared_bytes > INT_MAX) throw cudaErrorInvalidConfiguration;
    }
    const void* function = (const void*)kernel;
    if (shared_bytes > 0) {
        check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)shared_bytes));
    }
    [&](Parameters... values) {
        void* pointers[] = {&values..., nullptr};
        dim3 blocks((u32)grid.x, (u32)grid.y, (u32)grid.z), threads((u32)block.x, (u32)block.y, (u32)block.z);
        check(Cooperative ? cudaLaunchCooperativeKernel(function, blocks, threads, pointers, shared_bytes, stream)
                          : cudaLaunchKernel(function, blocks, threads, pointers, shared_bytes, stream));
    }((Parameters)arguments...);
}
