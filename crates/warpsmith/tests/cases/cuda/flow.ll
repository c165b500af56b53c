; ABOUT: loops, a switch, a jump out of two loops, an exchange of variables, and a cycle with two ways in
; INPUT: 5
; OUTPUT: 5 9 21 3 8 13
; CUDA -O0: ok
; SNAPSHOT -O0: cuda

define internal i32 @classify(i32 %kind) {
entry:
  switch i32 %kind, label %other [ i32 1, label %small  i32 2, label %small  i32 5, label %five ]
small:
  br label %done
five:
  %more = add i32 %kind, 3
  br label %done
other:
  br label %done
done:
  %class = phi i32 [ 1, %small ], [ %more, %five ], [ 0, %other ]
  %answer = add i32 %class, 1
  ret i32 %answer
}

define internal i32 @find_factors(i32 %n, i32 %wanted) {
entry:
  br label %rows
rows:
  %row = phi i32 [ 1, %entry ], [ %next_row, %row_done ]
  %has_rows = icmp slt i32 %row, %n
  br i1 %has_rows, label %columns, label %done
columns:
  %column = phi i32 [ 1, %rows ], [ %next_column, %miss ]
  %next_column = add i32 %column, 1
  %product = mul i32 %row, %column
  %is_hit = icmp eq i32 %product, %wanted
  br i1 %is_hit, label %done, label %miss
miss:
  %has_columns = icmp slt i32 %next_column, %n
  br i1 %has_columns, label %columns, label %row_done
row_done:
  %next_row = add i32 %row, 1
  br label %rows
done:
  %found = phi i32 [ 0, %rows ], [ %row, %columns ]
  %scaled = mul i32 %found, 7
  ret i32 %scaled
}

define internal i32 @two_ways_in(i32 %n) {
entry:
  %is_odd = trunc i32 %n to i1
  br i1 %is_odd, label %odd, label %even
even:
  %a = phi i32 [ %n, %entry ], [ %less, %odd ]
  %half = lshr i32 %a, 1
  br label %odd
odd:
  %b = phi i32 [ %n, %entry ], [ %half, %even ]
  %less = sub i32 %b, 1
  %goes_on = icmp ugt i32 %less, 1
  br i1 %goes_on, label %even, label %done
done:
  %result = add i32 %less, 2
  ret i32 %result
}

define ptx_kernel void @test(ptr %out) {
entry:
  %n = load i32, ptr %out
  %class = call i32 @classify(i32 %n)
  %factor = call i32 @find_factors(i32 %n, i32 12)
  %rest = call i32 @two_ways_in(i32 %n)
  %out1 = getelementptr i32, ptr %out, i64 1
  store i32 %class, ptr %out1
  %out2 = getelementptr i32, ptr %out, i64 2
  store i32 %factor, ptr %out2
  %out3 = getelementptr i32, ptr %out, i64 3
  store i32 %rest, ptr %out3
  br label %fibonacci
fibonacci:
  %later = phi i32 [ 1, %entry ], [ %sum, %step ]
  %earlier = phi i32 [ 1, %entry ], [ %later, %step ]
  %i = phi i32 [ 0, %entry ], [ %next, %step ]
  %goes_on = icmp ult i32 %i, %n
  br i1 %goes_on, label %step, label %done
step:
  %sum = add i32 %earlier, %later
  %next = add i32 %i, 1
  br label %fibonacci
done:
  %out4 = getelementptr i32, ptr %out, i64 4
  store i32 %earlier, ptr %out4
  %out5 = getelementptr i32, ptr %out, i64 5
  store i32 %later, ptr %out5
  ret void
}
