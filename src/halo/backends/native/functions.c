/* The functions of the maths library, on `many` lanes and on `one`. */
