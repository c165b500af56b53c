; Runs @test with a POSIX thread for each of the GPU's. Programs reach a barrier, a shuffle or a vote only with all
; their threads, so one barrier serves for all three.

@host.key = global i32 0
@host.barrier = global [8 x i64] zeroinitializer
@host.handles = global [64 x i64] zeroinitializer
@host.offers = global [64 x i32] zeroinitializer

declare i64 @write(i32, ptr, i64)
declare i32 @pthread_key_create(ptr, ptr)
declare i32 @pthread_setspecific(i32, ptr)
declare ptr @pthread_getspecific(i32)
declare i32 @pthread_barrier_init(ptr, ptr, i32)
declare i32 @pthread_barrier_wait(ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)

define i32 @main() {
entry:
  %threads = load i32, ptr @host.threads
  call i32 @pthread_key_create(ptr @host.key, ptr null)
  call i32 @pthread_barrier_init(ptr @host.barrier, ptr null, i32 %threads)
  br label %start
start:
  %started = phi i32 [ 0, %entry ], [ %started.next, %start ]
  %new = getelementptr i64, ptr @host.handles, i32 %started
  %id = inttoptr i32 %started to ptr
  call i32 @pthread_create(ptr %new, ptr null, ptr @host.thread, ptr %id)
  %started.next = add i32 %started, 1
  %all.started = icmp eq i32 %started.next, %threads
  br i1 %all.started, label %join, label %start
join:
  %joined = phi i32 [ 0, %start ], [ %joined.next, %join ]
  %old = getelementptr i64, ptr @host.handles, i32 %joined
  %handle = load i64, ptr %old
  call i32 @pthread_join(i64 %handle, ptr null)
  %joined.next = add i32 %joined, 1
  %all.joined = icmp eq i32 %joined.next, %threads
  br i1 %all.joined, label %end, label %join
end:
  call void @host.report()
  ret i32 0
}

define ptr @host.thread(ptr %id) {
  %key = load i32, ptr @host.key
  call i32 @pthread_setspecific(i32 %key, ptr %id)
  call void @test(ptr @host.results, ptr @host.out, ptr @host.out, ptr @host.own, ptr @host.in,
                  ptr byval([8 x i32]) align 16 @host.value)
  ret ptr null
}

define i32 @host.read.ptx.sreg.tid.x() {
  %key = load i32, ptr @host.key
  %id = call ptr @pthread_getspecific(i32 %key)
  %tid = ptrtoint ptr %id to i32
  ret i32 %tid
}

define void @host.barrier.cta.sync.aligned.all(i32) {
  call i32 @pthread_barrier_wait(ptr @host.barrier)
  ret void
}

; Gives the values that the lanes of this thread's warp pass.
define <32 x i32> @host.exchange(i32 %value) {
  %tid = call i32 @host.read.ptx.sreg.tid.x()
  %own = getelementptr i32, ptr @host.offers, i32 %tid
  store i32 %value, ptr %own
  call i32 @pthread_barrier_wait(ptr @host.barrier)
  %first = and i32 %tid, -32
  %warp = getelementptr i32, ptr @host.offers, i32 %first
  %values = load <32 x i32>, ptr %warp, align 4
  call i32 @pthread_barrier_wait(ptr @host.barrier)
  ret <32 x i32> %values
}

define i32 @host.vote.ballot.sync(i32, i1 %vote) {
  %word = zext i1 %vote to i32
  %words = call <32 x i32> @host.exchange(i32 %word)
  %votes = icmp ne <32 x i32> %words, zeroinitializer
  %ballot = bitcast <32 x i1> %votes to i32
  ret i32 %ballot
}

; The value of lane `(own & keep ^ flip) + step`, or this lane's if there is no such lane.
define i32 @host.shuffle(i32 %value, i32 %keep, i32 %flip, i32 %step) {
  %values = call <32 x i32> @host.exchange(i32 %value)
  %tid = call i32 @host.read.ptx.sreg.tid.x()
  %kept = and i32 %tid, %keep
  %flipped = xor i32 %kept, %flip
  %lane = add i32 %flipped, %step
  %exists = icmp ult i32 %lane, 32
  %other = extractelement <32 x i32> %values, i32 %lane
  %result = select i1 %exists, i32 %other, i32 %value
  ret i32 %result
}

define i32 @host.shfl.sync.bfly.i32(i32, i32 %value, i32 %mask, i32) {
  %result = call i32 @host.shuffle(i32 %value, i32 31, i32 %mask, i32 0)
  ret i32 %result
}

define i32 @host.shfl.sync.idx.i32(i32, i32 %value, i32 %lane, i32) {
  %result = call i32 @host.shuffle(i32 %value, i32 0, i32 %lane, i32 0)
  ret i32 %result
}

define i32 @host.shfl.sync.down.i32(i32, i32 %value, i32 %distance, i32) {
  %result = call i32 @host.shuffle(i32 %value, i32 31, i32 0, i32 %distance)
  ret i32 %result
}

define i32 @host.shfl.sync.up.i32(i32, i32 %value, i32 %distance, i32) {
  %step = sub i32 0, %distance
  %result = call i32 @host.shuffle(i32 %value, i32 31, i32 0, i32 %step)
  ret i32 %result
}

; lli calls these two for `bfloat`, and older C libraries lack them.
define bfloat @__truncsfbf2(float %value) {
  %bits = bitcast float %value to i32
  %upper = lshr i32 %bits, 16
  %odd = and i32 %upper, 1
  %bias = add i32 %odd, 32767
  %sum = add i32 %bits, %bias
  %rounded = lshr i32 %sum, 16
  %is.nan = fcmp uno float %value, 0.0
  %word = select i1 %is.nan, i32 32767, i32 %rounded
  %half = trunc i32 %word to i16
  %result = bitcast i16 %half to bfloat
  ret bfloat %result
}

; Rounding to odd first makes two roundings as good as one.
define bfloat @__truncdfbf2(double %value) {
  %near = fptrunc double %value to float
  %back = fpext float %near to double
  %size = call double @llvm.fabs.f64(double %value)
  %near.size = call double @llvm.fabs.f64(double %back)
  %is.above = fcmp ogt double %near.size, %size
  %is.inexact = fcmp one double %back, %value
  %above = zext i1 %is.above to i32
  %inexact = zext i1 %is.inexact to i32
  %bits = bitcast float %near to i32
  %truncated = sub i32 %bits, %above
  %odd = or i32 %truncated, %inexact
  %float = bitcast i32 %odd to float
  %result = call bfloat @__truncsfbf2(float %float)
  ret bfloat %result
}
